/* linnet bench */
#include "cli.h"

#include <string.h>
#include <sys/resource.h>
#include <time.h>

/* Without --runs. The upper limit keeps the samples from showing in the peak memory. */
enum { BUDGET_MS = 2000, WARM_UP_MS = 100, FEWEST_RUNS = 5, MOST_RUNS = 20000, MOST_PROFILED_RUNS = 200 };

static double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static json_int_t peak_resident_bytes(void) {
    /* getrusage would also count the parent's memory from before the exec. */
    static const char key[] = "VmHWM:";
    long long kibibytes = 0;
    FILE *status = fopen("/proc/self/status", "r");
    for (char line[256]; status && !kibibytes && fgets(line, sizeof line, status);)
        if (strncmp(line, key, sizeof key - 1) == 0)
            kibibytes = strtoll(line + sizeof key - 1, NULL, 10);
    if (status)
        fclose(status);
    struct rusage usage;
    if (!kibibytes && getrusage(RUSAGE_SELF, &usage) == 0)
        kibibytes = usage.ru_maxrss;
    return kibibytes * 1024;
}

static size_t add_latency(json_t *report, const job *job) {
    size_t asked = job->args->runs, most = asked ? asked : MOST_RUNS, runs = 0;
    for (double end = now_ms() + WARM_UP_MS; !asked && now_ms() < end;)
        run_job(job);
    double *times = allocate(most, sizeof *times);
    double spent = 0;
    for (; runs < most && (asked || runs < FEWEST_RUNS || spent < BUDGET_MS); runs++) {
        double start = now_ms();
        run_job(job);
        times[runs] = now_ms() - start;
        spent += times[runs];
    }
    double median = percentile(times, runs, 0.5), p90 = percentile(times, runs, 0.9);
    json_object_update_new(report, json_pack("{s:I, s:f, s:f, s:f}", "runs", (json_int_t)runs, "min_ms", times[0],
                                             "median_ms", median, "p90_ms", p90));
    free(times);
    return runs;
}

static void print_report(const json_t *report) {
    fputs("model         ", stdout);
    print_text(text_at(report, "model"));
    printf("\nkernels       %s, %.0f thread%s\n", text_at(report, "isa"), number_at(report, "threads"),
           number_at(report, "threads") == 1 ? "" : "s");
    printf("load time     %.3f ms\n", number_at(report, "load_ms"));
    printf("first result  %.3f ms\n", number_at(report, "first_result_ms"));
    printf("median        %.4f ms (%.0f runs)\n", number_at(report, "median_ms"), number_at(report, "runs"));
    printf("p90           %.4f ms\n", number_at(report, "p90_ms"));
    printf("peak memory   %.1f MiB\n", number_at(report, "peak_memory_bytes") / (1024 * 1024));
}

void bench_command(const arguments *args) {
    double start = now_ms();
    job job = open_job(args);
    double opened = now_ms();
    feed_inputs(&job);
    start += now_ms() - opened; /* Decoding the inputs is not the model's time. */
    prepare_job(&job);
    double load = now_ms() - start;
    run_job(&job);
    double first_result = now_ms() - start;

    json_t *report = json_pack("{s:o, s:o, s:s, s:I, s:f, s:f}", "model", json_name(args->model), "signature",
                               json_name(args->signature), "isa", linnet_program_isa(job.program), "threads",
                               (json_int_t)linnet_program_thread_count(job.program), "load_ms", load, "first_result_ms",
                               first_result);
    size_t runs = add_latency(report, &job);
    json_object_set_new(report, "peak_memory_bytes", json_integer(peak_resident_bytes()));
    if (args->profile)
        add_profile(report, &job, runs < MOST_PROFILED_RUNS ? runs : MOST_PROFILED_RUNS);

    if (args->json) {
        print_json(report);
    } else {
        print_report(report);
        if (args->profile)
            print_profile(report);
    }
    json_decref(report);
    close_job(&job);
}
