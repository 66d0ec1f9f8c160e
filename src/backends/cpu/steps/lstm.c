/* The plain float LSTM. The inputs of all time steps are multiplied at once; only the recurrent product is repeated. */
#include "ops/lstm.h"
#include "backends/cpu/products/formats/float32.h"
#include "backends/cpu/steps/copy.h"

enum { BATCHES_AT_ONCE = 4 * LN_USUAL_TILE_ROWS };

/* Its pixels are the batches, its channels the cells, and its rounds the time steps. */
typedef struct lstm_step {
    ln_step step;
    ln_packed recurrent[LN_GATE_COUNT];
    size_t time_stride, batch_stride; /* In rows of the input and the output. */
    ln_range state_range;
} lstm_step;

/* The step's inputs. The gate sums are the input's products plus the biases; FIRST_OUTPUT is the output state. */
enum { GATE_SUMS, FIRST_OUTPUT, CELL_STATE, INPUT_COUNT };

static void advance_cells(const lstm_step *lstm, const ln_tile *tile, ln_span batches, ln_span cells,
                          const char *const *previous) {
    size_t cell_count = lstm->step.channels, row = tile->round * lstm->time_stride + batches.first * lstm->batch_stride;
    const size_t gates_pitch = (size_t)LN_GATE_COUNT * LN_MAX_PANEL;
    float *gates = (float *)tile->scratch;
    ln_gemm gemm = {.rows = previous,
                    .strips = 1,
                    .groups = cell_count,
                    .m = ln_length(batches),
                    .n = ln_length(cells),
                    .group_pitch = ln_round_up(ln_length(cells), lstm->step.kernels->lanes) * sizeof(float),
                    .bias = ln_zero_bias,
                    .epilogue = LN_NO_EPILOGUE};
    for (size_t gate = 0; gate < LN_GATE_COUNT; gate++) {
        const ln_packed *packed = &lstm->recurrent[gate];
        gemm.panel = (const char *)packed->weights.storage->data + cells.first * packed->column_bytes;
        gemm.out = (ln_target){(char *)(gates + gate * LN_MAX_PANEL), gates_pitch * sizeof(float)};
        gemm.epilogue.residual =
            (ln_source){ln_source_at(tile->in[GATE_SUMS], row) + (gate * cell_count + cells.first) * sizeof(float),
                        tile->in[GATE_SUMS].pitch * lstm->batch_stride};
        packed->kernel->run(&gemm);
    }
    for (size_t i = 0; i < ln_length(batches); i++) {
        ln_lstm_cell cell = {gates + i * gates_pitch,
                             LN_MAX_PANEL,
                             ln_length(cells),
                             (float *)tile->in[CELL_STATE].data + (batches.first + i) * cell_count + cells.first,
                             (float *)ln_target_from(tile->out, row + i * lstm->batch_stride).data + cells.first,
                             lstm->state_range};
        lstm->step.kernels->lstm_cell(&cell);
    }
}

static void run(const ln_step *step, const ln_tile *tile) {
    const lstm_step *lstm = (const lstm_step *)step;
    size_t panel = step->channel_granule, panels = ln_div_up(ln_length(tile->channels), panel);
    for (size_t first = tile->pixels.first; first < tile->pixels.end; first += BATCHES_AT_ONCE) {
        ln_span batches = {first, ln_min(first + BATCHES_AT_ONCE, tile->pixels.end)};
        const char *previous[BATCHES_AT_ONCE + LN_GEMM_OVERRUN];
        for (size_t i = 0; i < ln_length(batches) + LN_GEMM_OVERRUN; i++) {
            size_t batch = ln_min(first + i, batches.end - 1);
            previous[i] =
                tile->round
                    ? ln_target_from(tile->out, (tile->round - 1) * lstm->time_stride + batch * lstm->batch_stride).data
                    : tile->in[FIRST_OUTPUT].data + batch * step->channels * sizeof(float);
        }
        /* Odd rounds take the panels in reverse, so that each round starts with weights that are still in cache. */
        for (size_t i = 0; i < panels; i++) {
            size_t cell = tile->channels.first + (tile->round % 2 ? panels - 1 - i : i) * panel;
            advance_cells(lstm, tile, batches, (ln_span){cell, ln_min(cell + panel, tile->channels.end)}, previous);
        }
    }
}

static const char *declines(const ln_node *node) {
    if (!ln_lstm_is_plain(node) || ((const ln_lstm_attrs *)node->attrs)->activation != LN_ACT_TANH)
        return "only the float LSTM with tanh and without peepholes, projection or normalization has a CPU kernel";
    for (size_t gate = 0; gate < LN_GATE_COUNT; gate++)
        if (!node->in[LN_LSTM_RECURRENT_WEIGHTS + gate]->constant)
            return "the recurrent weights are not constant";
    return NULL;
}

static linnet_status add_gate_sums(ln_lowering *l, const ln_node *node, size_t cells, ln_value *sums) {
    ln_product_job job = {.product = {.input = node->in[LN_LSTM_INPUT], .kind = LN_PRODUCT_FLOAT},
                          .output = node->out[0],
                          .is_matrix = true};
    LN_TRY(ln_read_value(l, job.product.input, &job.in));
    LN_TRY(ln_new_value(l, job.in.pixels, LN_GATE_COUNT * cells, sizeof(float), sums));
    job.window = ln_matrix_window(1, job.in.pixels);
    job.filter = ln_plain_filter(cells, job.in.channels);
    for (size_t gate = 0; gate < LN_GATE_COUNT; gate++) {
        job.product.weights = node->in[LN_LSTM_INPUT_WEIGHTS + gate];
        LN_TRY(ln_read_product_input(l, &job));
        job.product.bias = node->in[LN_LSTM_BIASES + gate];
        job.out = ln_channel_slice(*sums, gate * cells, cells);
        LN_TRY(ln_add_product(l, &job));
    }
    return LINNET_OK;
}

static linnet_status lower(ln_lowering *l, const ln_node *node) {
    const ln_lstm_attrs *attrs = node->attrs;
    const int32_t *dims = node->in[LN_LSTM_INPUT]->shape.dims;
    size_t time_steps = (size_t)dims[!attrs->time_major], batches = (size_t)dims[attrs->time_major],
           cells = ln_shape_last(&node->out[0]->shape);
    ln_value inputs[INPUT_COUNT], out;
    LN_TRY(add_gate_sums(l, node, cells, &inputs[GATE_SUMS]));
    LN_TRY(ln_read_dense(l, node->in[LN_LSTM_OUTPUT_STATE], &inputs[FIRST_OUTPUT]));
    LN_TRY(ln_read_dense(l, node->in[LN_LSTM_CELL_STATE], &inputs[CELL_STATE]));
    LN_TRY(ln_write_value(l, node->out[0], &out));

    lstm_step *lstm;
    LN_ADD_STEP(lstm, l, "lstm f32", run, &out);
    ln_packer packer = {.packing = &ln_float32_packing,
                        .kernels = l->kernels,
                        .product = {.input = node->out[0], .kind = LN_PRODUCT_FLOAT},
                        .output = node->out[0],
                        .filter = ln_plain_filter(cells, cells)};
    packer.packed = ln_lay_out_panels(&l->kernels->gemm_f32[LN_GEMM_PLAIN], &packer.filter);
    for (size_t gate = 0; gate < LN_GATE_COUNT; gate++) {
        packer.product.weights = node->in[LN_LSTM_RECURRENT_WEIGHTS + gate];
        LN_TRY(ln_pack(l, &packer, &lstm->recurrent[gate]));
        lstm->step.weight_bytes += lstm->recurrent[gate].weights.channels;
    }
    for (size_t i = 0; i < LN_COUNT(inputs); i++)
        lstm->step.in[i] = (ln_operand){inputs[i], LN_ALL_PIXELS, false};
    lstm->time_stride = attrs->time_major ? batches : 1;
    lstm->batch_stride = attrs->time_major ? 1 : time_steps;
    lstm->state_range =
        attrs->cell_clip > 0 ? (ln_range){-attrs->cell_clip, attrs->cell_clip} : (ln_range){-INFINITY, INFINITY};
    lstm->step.opaque = true;
    lstm->step.pixels = batches;
    lstm->step.rounds = time_steps;
    lstm->step.channel_granule = packer.packed.kernel->panel;
    lstm->step.tile_rows = packer.packed.kernel->tile_rows;
    lstm->step.scratch_bytes = (size_t)BATCHES_AT_ONCE * LN_GATE_COUNT * LN_MAX_PANEL * sizeof(float);
    /* Either reading the weights or multiplying by them sets the pace. A cycle multiplies two vectors of floats. */
    enum { READ_BYTES_PER_CYCLE = 40, MULTIPLIED_BYTES_PER_LANE = 2 * sizeof(float) };
    lstm->step.cycles =
        (double)time_steps * (double)lstm->step.weight_bytes *
        fmax(1.0 / READ_BYTES_PER_CYCLE, (double)batches / (MULTIPLIED_BYTES_PER_LANE * (double)l->kernels->lanes));

    /* The last time step's output becomes the output state. */
    ln_value last_output = out, state = ln_with_channels(inputs[FIRST_OUTPUT], cells);
    last_output.offset += (time_steps - 1) * lstm->time_stride * out.pitch;
    last_output.pitch *= lstm->batch_stride;
    last_output.pixels = batches;
    return ln_add_copy(l, &last_output, &state);
}

const ln_rule ln_lstm_rule = {declines, lower, NULL};
