/* Picks runs of `a` by the indices in `b`. An item moves one unit of LANES bytes. Where an index lies outside, it
 * writes the filler: the element in `c` if `filler_bytes` is not 0, and else the byte `filler`. */
KERNEL(ln_cl_gather) {
    uint item = item_number();
    if (item >= count)
        return;
    uint run = item / p.inner, row = run / p.picks, pick = row / p.rows_in_batch * p.picks + run - row * p.picks;
    uint position = 0;
    bool inside = true;
    UNROLLED(i, LN_CL_RANK) {
        if (i < p.depth) {
            source from = b + (pick * p.depth + i) * p.index_bytes;
            uint index = p.index_bytes == 2 ? *(global const short *)from : *(global const int *)from;
            inside = inside && index < p.sizes[i];
            position = position * p.sizes[i] + index;
        }
    }
    if (inside) {
        uint at = (row * p.positions + position) * p.inner + item - run * p.inner;
        ((global unit *)y)[item] = ((global const unit *)a)[at];
    } else {
        uchar each[LANES];
        UNROLLED(i, LANES) each[i] = p.filler_bytes ? c[(item * LANES + i) & (p.filler_bytes - 1)] : p.filler;
        ((global WIDE(uchar) *)y)[item] = LOAD(each);
    }
}
