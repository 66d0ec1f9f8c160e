/* Rearranges weights into panels, with zeros behind the last channel. An item writes one element. */
KERNEL(ln_cl_packing) {
    uint item = item_number();
    if (item >= count)
        return;
    uint line = item / LN_CL_PANEL, panel = line / p.terms, panels = (p.channels + LN_CL_PANEL - 1) / LN_CL_PANEL;
    uint matrix = panel / panels, channel = (panel - matrix * panels) * LN_CL_PANEL + item % LN_CL_PANEL;
    int at = matrix * p.matrix_stride + channel * p.channel_stride + (line - panel * p.terms) * p.term_stride;
    number value = channel < p.channels ? load_number(a, at, (ln_cl_steps){p.flip, 0}) : 0;
#if QUANTIZED
    store_bytes(y, p.first_output + item, value);
#else
    store_reals(y, p.first_output + item, value);
#endif
}
