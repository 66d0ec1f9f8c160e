/* A profile as benchmark_model lays it out: the steps in the order of a run, and their sums by operator. */
#include "base/json.h"
#include "base/rows.h"
#include "base/scope.h"
#include "base/text.h"
#include "foreign/foreign.h"
#include "profile/profile.h"

#include <stdio.h>
#include <string.h>

typedef struct table_writer {
    FILE *stream;
    bool as_csv;
    double whole_ms;
} table_writer;

/* Names come from the model, so a spreadsheet must not take one for a formula. */
static void write_csv_cell(FILE *stream, const char *cell) {
    bool is_formula = *cell && strchr("=+-@", *cell), quoted = is_formula || strpbrk(cell, ",\"");
    fputs(is_formula ? "\"'" : quoted ? "\"" : "", stream);
    for (; *cell; cell++)
        fprintf(stream, *cell == '"' ? "%c\"" : "%c", *cell);
    fputs(quoted ? "\"" : "", stream);
}

/* The cells end with NULL. */
static void write_row(const table_writer *self, bool is_heading, const char *const *cells) {
    for (size_t i = 0; cells[i]; i++) {
        const char *cell = escaped(is_heading && !self->as_csv ? format_text("[%s]", cells[i]) : cells[i]);
        if (self->as_csv) {
            fputs(i ? "," : "", self->stream);
            write_csv_cell(self->stream, cell);
        } else {
            fprintf(self->stream, "\t%*s", i ? 9 : 24, cell);
        }
    }
    fputc('\n', self->stream);
}

static void write_title(const table_writer *self, const char *title) {
    fprintf(self->stream, "============================== %s ==============================\n", title);
}

static const char *share_text(const table_writer *self, double ms) {
    return format_text("%.3f%%", self->whole_ms > 0 ? 100 * ms / self->whole_ms : 0);
}

/* A step is named after its first node. */
static const char *type_of(const json_t *step) {
    const json_t *op = json_array_get(at(step, "ops"), 0);
    return op ? value_text(op) : text_at(step, "kernel");
}

static void write_run_order(const table_writer *self, const json_t *steps) {
    write_title(self, "Run Order");
    write_row(self, true,
              (const char *[]){"node type", "first", "avg ms", "%", "cdf%", "mem KB", "times called", "Name", NULL});
    double so_far = 0;
    EACH(step, steps) {
        double ms = number_at(step, "median_ms");
        const json_t *node = json_array_get(at(step, "nodes"), 0);
        const char *time = format_text("%.3f", ms);
        const char *name = format_text("[%s]:%s", text_at(step, "tensor_name") ? text_at(step, "tensor_name") : "",
                                       node ? value_text(node) : "");
        so_far += ms;
        write_row(self, false,
                  (const char *[]){type_of(step), time, time, share_text(self, ms), share_text(self, so_far), "0.000",
                                   "1", name, NULL});
    }
}

static json_t *steps_by_type(const json_t *steps) {
    json_t *groups = json_temporary(json_object());
    EACH(step, steps) {
        if (!at(groups, type_of(step)))
            put(groups, type_of(step), json_array());
        json_array_append(at(groups, type_of(step)), step);
    }
    return groups;
}

static void write_summary(const table_writer *self, const json_t *steps) {
    write_title(self, "Summary by node type");
    write_row(self, true,
              (const char *[]){"Node type", "count", "avg ms", "avg %", "cdf %", "mem KB", "times called", NULL});
    json_t *left = steps_by_type(steps), *group;
    for (double so_far = 0; json_object_size(left);) {
        const char *type, *slowest = NULL;
        json_object_foreach(left, type, group) {
            if (!slowest || sum_at(group, "median_ms") > sum_at(at(left, slowest), "median_ms"))
                slowest = type;
        }
        double ms = sum_at(at(left, slowest), "median_ms");
        const char *count = format_text("%zu", json_array_size(at(left, slowest)));
        so_far += ms;
        write_row(self, false,
                  (const char *[]){slowest, count, format_text("%.3f", ms), share_text(self, ms),
                                   share_text(self, so_far), "0.000", count, NULL});
        json_object_del(left, slowest);
    }
}

void write_op_profile(FILE *stream, const json_t *report, bool as_csv) {
    const table_writer self = {stream, as_csv, sum_at(at(report, "steps"), "median_ms")};
    fputs("Operator-wise Profiling Info for Regular Benchmark Runs:\n", stream);
    write_run_order(&self, at(report, "steps"));
    fprintf(stream, "\nNumber of nodes executed: %zu\n", json_array_size(at(report, "steps")));
    write_summary(&self, at(report, "steps"));
}
