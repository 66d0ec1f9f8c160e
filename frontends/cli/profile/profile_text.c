/* linnet bench --profile: where the time goes, by step and by kernel. */
#include "base/console.h"
#include "base/json.h"
#include "base/rows.h"
#include "base/scope.h"
#include "base/text.h"
#include "profile/profile.h"

enum { MOST_NODES_NAMED = 4 };

const char *time_text(double ms) {
    double value = ms >= 1000 ? ms / 1000 : ms >= 1 ? ms : ms * 1000;
    return format_text("%.*f %s",
                       value >= 100  ? 0
                       : value >= 10 ? 1
                                     : 2,
                       value,
                       ms >= 1000 ? "s"
                       : ms >= 1  ? "ms"
                                  : "us");
}

static const char *list_nodes(const json_t *row, size_t most) {
    const char *list = NULL;
    size_t count = json_array_size(at(row, "nodes"));
    EACH(node, at(row, "nodes"))
        if (node_index < most)
            list = join(list,
                        format_text("%s %s", value_text(node), value_text(json_array_get(at(row, "ops"), node_index))));
    if (count > most)
        list = format_text("%s and %zu more", list, count - most);
    list = list ? list : "(moves data)";
    return number_at(row, "subgraph") > 0 ? format_text("subgraph %.0f: %s", number_at(row, "subgraph"), list) : list;
}

const char *nodes_text(const json_t *row) { return list_nodes(row, SIZE_MAX); }

static void print_heading(const char *first, const char *last) {
    print_line("%s", "");
    print_line("%5s %10s %6s %13s %8s %10s %7s  %-9s %s", first, "time, us", "time", "multiply-adds", "of peak",
               "bytes", "GB/s", "backend", last);
}

static void print_figures(double number, const json_t *row, double whole_ms) {
    double ms = number_at(row, "median_ms");
    const char *share =
        json_is_number(at(row, "share_of_peak")) ? format_text("%.0f%%", 100 * number_at(row, "share_of_peak")) : "-";
    print_part("%5.0f %10.1f %5.1f%% %13.0f %8s %10s %7.1f  %-9s ", number, ms * 1e3,
               whole_ms > 0 ? 100 * ms / whole_ms : 0, number_at(row, "multiply_adds"), share,
               size_text(number_at(row, "bytes")), ms > 0 ? number_at(row, "bytes") / ms / 1e6 : 0,
               text_at(row, "backend"));
}

static void print_step(double number, const json_t *step, double whole_ms, size_t most_nodes) {
    print_figures(number, step, whole_ms);
    print_part("%-24s %s", text_at(step, "kernel"), list_nodes(step, most_nodes));
    EACH(size, at(step, "shape"))
        print_part("%s%s", size_index ? "x" : " -> ", value_text(size));
    print_line("%s", text_at(step, "fallback") ? format_text(" (%s)", text_at(step, "fallback")) : "");
}

/* Whether the model is mostly one layer over and over, as a transformer is. */
static bool is_repetitive(const json_t *report) {
    return at(report, "tokens") ||
           3 * json_array_size(at(report, "repeated_steps")) < json_array_size(at(report, "steps"));
}

static void print_steps(const json_t *report, double whole_ms) {
    if (!is_repetitive(report)) {
        print_heading("step", format_text("%-24s nodes", "kernel"));
        EACH(step, at(report, "steps"))
            print_step((double)step_index, step, whole_ms, SIZE_MAX);
        return;
    }
    print_heading("steps", format_text("%-24s nodes of the first such step", "kernel"));
    EACH(row, at(report, "repeated_steps"))
        if (number_at(row, "median_ms") > 0)
            print_step(number_at(row, "steps"), row, whole_ms, MOST_NODES_NAMED);
}

void print_profile(const json_t *report) {
    const json_t *peak = at(report, "peak");
    double whole_ms = sum_at(at(report, "steps"), "median_ms");
    print_line("core's peak   %.0f G multiply-adds a second in float32, %.0f G in int8",
               number_at(peak, "float32") / 1e9, number_at(peak, "int8") / 1e9);
    print_line("share of peak %.0f%%, for %s multiply-adds a run", 100 * number_at(report, "share_of_peak"),
               count_text(number_at(report, "multiply_adds")));
    print_line("bandwidth     %.1f GB/s, for %s a run; one core copies main memory at %.1f GB/s",
               number_at(report, "bytes") / number_at(report, "median_ms") / 1e6, size_text(number_at(report, "bytes")),
               number_at(at(report, "bandwidth"), "memory") / 1e9);
    print_steps(report, whole_ms);
    print_heading("steps", "kernel");
    EACH(kernel, at(report, "kernels")) {
        print_figures(number_at(kernel, "steps"), kernel, whole_ms);
        print_line("%s", text_at(kernel, "kernel"));
    }
}
