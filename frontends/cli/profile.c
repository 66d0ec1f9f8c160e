/* linnet bench --profile: where the time goes, by step and by kernel. */
#include "cli.h"

#include <math.h>
#include <string.h>

static int compare_doubles(const void *a, const void *b) {
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

double percentile(double *values, size_t count, double share) {
    qsort(values, count, sizeof *values, compare_doubles);
    return values[(size_t)ceil(share * (double)count) - 1];
}

/* The best of a few, since a disturbance can only lower it. */
static double measure_peak(const job *job, bool integer) {
    double best = 0;
    for (int i = 0; i < 3; i++)
        best = fmax(best, linnet_program_measure_peak(job->program, integer));
    return best;
}

/* Each step's time in each run, a row for each step. Stateful models can change their steps from run to run, so only
 * the last runs that have the same number are kept. */
static double *time_steps(const job *job, size_t runs, size_t *steps, size_t *kept) {
    double *times = NULL;
    for (size_t run = 0; run < runs || !times; run++) {
        run_job(job);
        if (!times || *steps != linnet_runner_step_count(job->runner)) {
            free(times);
            *steps = linnet_runner_step_count(job->runner);
            *kept = 0;
            times = allocate(*steps, runs * sizeof *times);
        }
        for (size_t i = 0; i < *steps; i++)
            times[i * runs + *kept] = (double)linnet_runner_step(job->runner, i)->nanoseconds / 1e6;
        ++*kept;
    }
    return times;
}

static json_t *describe_step(const job *job, const linnet_step *step, double ms) {
    json_t *nodes = json_array(), *ops = json_array(), *shape = json_array();
    const linnet_node *last = NULL;
    for (size_t i = 0; i < step->node_count; i++) {
        last = linnet_model_node(job->model, step->subgraph, (size_t)step->nodes[i]);
        json_array_append_new(nodes, json_integer(step->nodes[i]));
        json_array_append_new(ops, json_name(last ? last->op : "?"));
    }
    if (last && last->output_count) {
        size_t index = (size_t)last->outputs[0];
        const linnet_tensor *result =
            step->subgraph == job->entry->subgraph ? linnet_runner_tensor(job->runner, index) : NULL;
        result = result ? result : linnet_model_tensor(job->model, step->subgraph, index);
        for (size_t i = 0; result && i < linnet_tensor_rank(result); i++)
            json_array_append_new(shape, json_integer(linnet_tensor_dims(result)[i]));
    }
    return json_pack("{s:o, s:o, s:o, s:I, s:o, s:o, s:o, s:b, s:f, s:I, s:I}", "backend", json_name(step->backend),
                     "kernel", json_name(step->kernel), "fallback", json_name(step->fallback), "subgraph",
                     (json_int_t)step->subgraph, "nodes", nodes, "ops", ops, "shape", shape, "integer", step->integer,
                     "median_ms", ms, "multiply_adds", (json_int_t)step->multiply_adds, "bytes",
                     (json_int_t)step->bytes);
}

typedef struct total {
    const linnet_step *first;
    size_t steps;
    double ms, floor_ms; /* The floor is the time of the multiply-adds at the peak of all threads. */
    uint64_t multiply_adds, bytes;
} total;

static int compare_totals(const void *a, const void *b) {
    return compare_doubles(&((const total *)b)->ms, &((const total *)a)->ms);
}

static json_t *share_of_peak(double floor_ms, double ms) {
    return floor_ms > 0 && ms > 0 ? json_measure(floor_ms / ms) : json_null();
}

static json_t *describe_kernels(total *totals, size_t count) {
    qsort(totals, count, sizeof *totals, compare_totals);
    json_t *kernels = json_array();
    for (const total *sum = totals; sum < totals + count; sum++)
        json_array_append_new(
            kernels, json_pack("{s:o, s:o, s:I, s:f, s:I, s:I, s:o}", "backend", json_name(sum->first->backend),
                               "kernel", json_name(sum->first->kernel), "steps", (json_int_t)sum->steps, "median_ms",
                               sum->ms, "multiply_adds", (json_int_t)sum->multiply_adds, "bytes",
                               (json_int_t)sum->bytes, "share_of_peak", share_of_peak(sum->floor_ms, sum->ms)));
    return kernels;
}

static bool same_kernel(const linnet_step *a, const linnet_step *b) {
    return strcmp(a->backend, b->backend) == 0 && strcmp(a->kernel, b->kernel) == 0;
}

void add_profile(json_t *report, const job *job, size_t runs) {
    size_t count = 0, kept = 0, kernel_count = 0;
    double *times = time_steps(job, runs, &count, &kept);
    double peaks[] = {measure_peak(job, false), measure_peak(job, true)};
    double threads = (double)linnet_program_thread_count(job->program), whole_floor_ms = 0;
    total *totals = allocate(count, sizeof *totals);
    json_t *steps = json_array();
    for (size_t i = 0; i < count; i++) {
        const linnet_step *step = linnet_runner_step(job->runner, i);
        double ms = percentile(times + i * runs, kept, 0.5);
        double floor_ms = ms > 0 ? 1e3 * (double)step->multiply_adds / (peaks[step->integer] * threads) : 0;
        json_t *entry = describe_step(job, step, ms);
        json_object_set_new(entry, "share_of_peak", share_of_peak(floor_ms, ms));
        json_array_append_new(steps, entry);

        total *sum = totals;
        while (sum->first && !same_kernel(sum->first, step))
            sum++;
        kernel_count += !sum->first;
        *sum = (total){step,
                       sum->steps + 1,
                       sum->ms + ms,
                       sum->floor_ms + floor_ms,
                       sum->multiply_adds + step->multiply_adds,
                       sum->bytes + step->bytes};
        whole_floor_ms += floor_ms;
    }
    json_object_update_new(report, json_pack("{s:{s:o, s:o}, s:o, s:o, s:o}", "peak", "float32", json_measure(peaks[0]),
                                             "int8", json_measure(peaks[1]), "share_of_peak",
                                             share_of_peak(whole_floor_ms, number_at(report, "median_ms")), "steps",
                                             steps, "kernels", describe_kernels(totals, kernel_count)));
    free(totals);
    free(times);
}

static void print_heading(const char *first, const char *last) {
    printf("\n%5s %10s %6s %13s %8s %7s  %-9s %-24s %s\n", first, "time, us", "time", "multiply-adds", "of peak",
           "GB/s", "backend", "kernel", last);
}

static void print_row(size_t number, const json_t *row, double whole_ms) {
    double ms = number_at(row, "median_ms");
    printf("%5zu %10.1f %5.1f%% %13.0f ", number, ms * 1e3, whole_ms > 0 ? 100 * ms / whole_ms : 0,
           number_at(row, "multiply_adds"));
    if (json_is_number(json_object_get(row, "share_of_peak")))
        printf("%7.0f%%", 100 * number_at(row, "share_of_peak"));
    else
        printf("%8s", "-");
    printf(" %7.1f  %-9s ", ms > 0 ? number_at(row, "bytes") / ms / 1e6 : 0, text_at(row, "backend"));
    print_text(text_at(row, "kernel"));
}

static void print_nodes(const json_t *step) {
    size_t width = strlen(text_at(step, "kernel"));
    printf("%*s", width < 24 ? (int)(24 - width) : 0, "");
    if (number_at(step, "subgraph") > 0)
        printf(" subgraph %.0f:", number_at(step, "subgraph"));
    const json_t *nodes = json_object_get(step, "nodes"), *shape = json_object_get(step, "shape");
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        printf("%s %.0f ", i ? "," : "", json_number_value(json_array_get(nodes, i)));
        print_text(json_string_value(json_array_get(json_object_get(step, "ops"), i)));
    }
    for (size_t i = 0; i < json_array_size(shape); i++)
        printf("%s%.0f", i ? "x" : " -> ", json_number_value(json_array_get(shape, i)));
}

void print_profile(const json_t *report) {
    const json_t *steps = json_object_get(report, "steps"), *kernels = json_object_get(report, "kernels");
    const json_t *peak = json_object_get(report, "peak");
    double whole_ms = 0;
    for (size_t i = 0; i < json_array_size(steps); i++)
        whole_ms += number_at(json_array_get(steps, i), "median_ms");
    printf("core's peak   %.0f G multiply-adds a second in float32, %.0f G in int8\n", number_at(peak, "float32") / 1e9,
           number_at(peak, "int8") / 1e9);
    printf("share of peak %.0f%%\n", 100 * number_at(report, "share_of_peak"));
    print_heading("step", "nodes");
    for (size_t i = 0; i < json_array_size(steps); i++) {
        print_row(i, json_array_get(steps, i), whole_ms);
        print_nodes(json_array_get(steps, i));
        putchar('\n');
    }
    print_heading("steps", "");
    for (size_t i = 0; i < json_array_size(kernels); i++) {
        print_row((size_t)number_at(json_array_get(kernels, i), "steps"), json_array_get(kernels, i), whole_ms);
        putchar('\n');
    }
}
