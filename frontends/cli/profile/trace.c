/* linnet bench --trace: one typical run in the JSON trace format that Perfetto and chrome://tracing open.
 *
 * The steps of a stage really take turns tile by tile, so they are laid end to end at their median times. */
#include "base/files.h"
#include "base/json.h"
#include "profile/profile.h"

#include <math.h>

/* Times are whole nanoseconds here, so that a slice ends exactly where the next begins. */
static double duration_ns(const json_t *step) { return round(number_at(step, "median_ms") * 1e6); }

static json_t *slice(json_t *name, const char *category, double start_ns, double ns) {
    return json_pack("{s:o, s:s, s:s, s:f, s:f, s:i, s:i}", "name", name, "cat", category, "ph", "X", "ts",
                     start_ns / 1e3, "dur", ns / 1e3, "pid", 1, "tid", 1);
}

static json_t *track_name(const char *kind, json_t *name) {
    return json_pack("{s:s, s:s, s:i, s:i, s:{s:o}}", "name", kind, "ph", "M", "pid", 1, "tid", 1, "args", "name",
                     name);
}

static json_t *memory_counter(double ns, double bytes) {
    return json_pack("{s:s, s:s, s:f, s:i, s:{s:f}}", "name", "intermediate values", "ph", "C", "ts", ns / 1e3, "pid",
                     1, "args", "bytes", bytes);
}

void save_trace(const char *path, const json_t *report) {
    json_t *events = json_array();
    json_t *trace = json_temporary(json_pack("{s:s, s:o}", "displayTimeUnit", "ns", "traceEvents", events));
    append(events, track_name("process_name", json_incref(at(report, "model"))));
    append(events, track_name("thread_name", json_string("steps, at their median times")));
    double whole_ns = 0, start_ns = 0;
    EACH(step, at(report, "steps"))
        whole_ns += duration_ns(step);
    append(events, slice(json_string("run"), "run", 0, whole_ns));
    EACH(step, at(report, "steps")) {
        const char *name = json_array_size(at(step, "ops")) ? list_text(at(step, "ops")) : text_at(step, "kernel");
        json_object_set(append(events, slice(json_name(name), text_at(step, "backend"), start_ns, duration_ns(step))),
                        "args", step);
        append(events, memory_counter(start_ns, number_at(step, "memory_bytes")));
        start_ns += duration_ns(step);
    }
    append(events, memory_counter(whole_ns, 0));
    new_file *target = create_file(path);
    json_dumpf(trace, target->stream, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    commit_file(target);
}
