#include "profile/chart.h"

#include "base/json.h"
#include "base/macros.h"
#include "base/rows.h"
#include "base/scope.h"
#include "base/text.h"
#include "profile/html.h"
#include "profile/profile.h"

#include <math.h>
#include <string.h>

enum { WIDTH = 1000, LEFT = 78, RIGHT = WIDTH - 24, TOP = 14, BELOW = 44, MOST_TICKS = 7 };

typedef struct axis {
    const char *title;
    double low, high;
    bool logarithmic;
    const char *(*text)(double value);
    double from, to; /* On the page. */
} axis;

typedef struct chart {
    FILE *page;
    axis x, y;
} chart;

static double place(const axis *self, double value) {
    double share = self->logarithmic ? log(value / self->low) / log(self->high / self->low)
                                     : (value - self->low) / (self->high - self->low);
    return self->from + fmin(fmax(share, 0), 1) * (self->to - self->from);
}

static const char *plain_text(double value) { return format_text("%g", value); }
static const char *duration_text(double ms) {
    return ms >= 1 ? format_text("%g ms", ms) : format_text("%g µs", ms * 1e3);
}

/* 1, 2 or 5 times a power of ten; for bytes, a power of two. */
static double tick_spacing(const axis *self) {
    double least = self->high / MOST_TICKS, power = pow(10, floor(log10(least)));
    if (self->text == size_text)
        return exp2(ceil(log2(least)));
    return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

static void write_ticks(const chart *self, const axis *along) {
    for (int i = 0;; i++) {
        double value = along->logarithmic ? along->low * pow(10, i) : i * tick_spacing(along), at = place(along, value);
        if (value > along->high * (1 + 1e-9))
            return;
        const char *label = value > 0 ? along->text(value) : "0";
        if (along == &self->x)
            fprintf(self->page,
                    "<path class='grid' d='M%.1f %dV%.0f'/><text x='%.1f' y='%.0f' text-anchor='middle'>%s</text>\n",
                    at, TOP, self->y.from, at, self->y.from + 16, label);
        else
            fprintf(self->page,
                    "<path class='grid' d='M%d %.1fH%d'/><text x='%d' y='%.1f' text-anchor='end'>%s</text>\n", LEFT, at,
                    RIGHT, LEFT - 6, at + 4, label);
    }
}

static chart open_chart(FILE *page, int height, axis x, axis y) {
    chart self = {page, x, y};
    self.x.from = LEFT;
    self.x.to = RIGHT;
    self.y.from = height - BELOW;
    self.y.to = TOP;
    fprintf(page, "<svg viewBox='0 0 %d %d' role='img' aria-label='%s against %s'>\n", WIDTH, height, y.title, x.title);
    write_ticks(&self, &self.x);
    write_ticks(&self, &self.y);
    fprintf(page, "<text x='%d' y='%d' text-anchor='middle'>%s</text>\n", (LEFT + RIGHT) / 2, height - 6, x.title);
    fprintf(page, "<text transform='translate(11 %.0f) rotate(-90)' text-anchor='middle'>%s</text>\n",
            (TOP + self.y.from) / 2, y.title);
    return self;
}

static void write_mark(const chart *self, const json_t *step, size_t index, const char *shape) {
    fprintf(self->page, "<a href='#step%zu' class='%s'><title>Step %zu: %s\n%s, %s, %s in use</title>%s</a>\n", index,
            html(text_at(step, "backend")), index, html(nodes_text(step)), html(text_at(step, "kernel")),
            time_text(number_at(step, "median_ms")), size_text(number_at(step, "memory_bytes")), shape);
}

static const char *bar(const chart *self, double from, double to, double value) {
    double left = place(&self->x, from), top = place(&self->y, value);
    return format_text("<rect x='%.2f' y='%.1f' width='%.2f' height='%.1f'/>", left, top,
                       fmax(place(&self->x, to) - left, 0.3), self->y.from - top);
}

static double largest_at(const json_t *rows, const char *key, double least) {
    EACH(row, rows)
        least = fmax(least, number_at(row, key));
    return least;
}

void write_time_chart(FILE *page, const json_t *report) {
    const json_t *steps = at(report, "steps");
    chart self = open_chart(
        page, 260,
        (axis){.title = "step", .high = fmax((double)json_array_size(steps), MOST_TICKS), .text = plain_text},
        (axis){.title = "median time", .high = 1.05 * largest_at(steps, "median_ms", 1e-4), .text = duration_text});
    EACH(step, steps)
        write_mark(&self, step, step_index,
                   bar(&self, (double)step_index + 0.1, (double)step_index + 0.9, number_at(step, "median_ms")));
    fputs("</svg>\n", page);
}

void write_memory_chart(FILE *page, const json_t *report) {
    const json_t *steps = at(report, "steps");
    chart self = open_chart(
        page, 260,
        (axis){
            .title = "time since the run began", .high = fmax(sum_at(steps, "median_ms"), 1e-4), .text = duration_text},
        (axis){
            .title = "intermediate values", .high = 1.05 * largest_at(steps, "memory_bytes", 64), .text = size_text});
    double start = 0;
    EACH(step, steps) {
        double end = start + number_at(step, "median_ms");
        write_mark(&self, step, step_index, bar(&self, start, end, number_at(step, "memory_bytes")));
        start = end;
    }
    fputs("</svg>\n", page);
}

/* The roofline is in units of 10^9, for one thread. */
static bool has_point(const json_t *step) {
    return number_at(step, "multiply_adds") > 0 && number_at(step, "bytes") > 0 && number_at(step, "median_ms") > 0;
}

static double intensity_of(const json_t *step) { return number_at(step, "multiply_adds") / number_at(step, "bytes"); }

static double rate_of(const json_t *step, const json_t *report) {
    double threads = strcmp(text_at(step, "backend"), "opencl") == 0 ? 1 : number_at(report, "threads");
    return number_at(step, "multiply_adds") / number_at(step, "median_ms") / 1e6 / threads;
}

static void include_value(axis *self, double value) {
    self->low = fmin(self->low, pow(10, floor(log10(value))));
    self->high = fmax(self->high, pow(10, ceil(log10(1.3 * value))));
}

static void write_slope(const chart *self, const char *name, double bandwidth, double ceiling) {
    double from = fmax(self->x.low, self->y.low / bandwidth), to = fmin(self->x.high, ceiling / bandwidth);
    if (!(from < to))
        return;
    double x = place(&self->x, from), y = place(&self->y, from * bandwidth);
    double end_x = place(&self->x, to), end_y = place(&self->y, to * bandwidth);
    fprintf(self->page,
            "<path class='roof' d='M%.1f %.1fL%.1f %.1f'/><text transform='translate(%.1f %.1f) rotate(%.1f)' x='14' "
            "y='-6'>%s, %.3g GB/s</text>\n",
            x, y, end_x, end_y, x, y, atan2(end_y - y, end_x - x) * 180 / M_PI, name, bandwidth);
}

static void write_ceiling(const chart *self, const char *name, double peak, double bandwidth) {
    double y = place(&self->y, peak);
    fprintf(self->page,
            "<path class='roof' d='M%.1f %.1fH%d'/><text x='%d' y='%.1f' text-anchor='end'>%s peak, %.0f G</text>\n",
            place(&self->x, peak / bandwidth), y, RIGHT, RIGHT - 4, y - 6, name, peak);
}

void write_roofline(FILE *page, const json_t *report) {
    static const char *const types[] = {"float32", "int8"};
    const json_t *steps = at(report, "steps");
    axis x = {.title = "multiply-adds for each byte read or written",
              .low = 0.1,
              .high = 100,
              .logarithmic = true,
              .text = plain_text};
    axis y = {.title = "G multiply-adds a second, for each thread",
              .low = 1,
              .high = 10,
              .logarithmic = true,
              .text = plain_text};
    double peaks[2] = {0}, whole_ms = sum_at(steps, "median_ms");
    EACH(step, steps)
        if (has_point(step)) {
            bool integer = json_is_true(at(step, "integer"));
            peaks[integer] = fmax(number_at(at(report, "peak"), types[integer]) / 1e9, 1e-3);
            include_value(&x, intensity_of(step));
            include_value(&y, rate_of(step, report));
            include_value(&y, peaks[integer]);
        }
    if (peaks[0] + peaks[1] == 0) {
        fputs("<p>No step of this model has multiply-adds.</p>\n", page);
        return;
    }
    chart self = open_chart(page, 440, x, y);
    double cache = number_at(at(report, "bandwidth"), "cache") / 1e9,
           memory = number_at(at(report, "bandwidth"), "memory") / 1e9;
    write_slope(&self, "cache", cache, fmax(peaks[0], peaks[1]));
    write_slope(&self, "main memory", memory, fmax(peaks[0], peaks[1]));
    for (size_t i = 0; i < COUNT(types); i++)
        if (peaks[i] > 0)
            write_ceiling(&self, types[i], peaks[i], fmax(cache, memory));
    EACH(step, steps)
        if (has_point(step))
            write_mark(&self, step, step_index,
                       format_text("<circle cx='%.1f' cy='%.1f' r='%.1f'/>", place(&self.x, intensity_of(step)),
                                   place(&self.y, rate_of(step, report)),
                                   fmax(2.5, 30 * sqrt(number_at(step, "median_ms") / whole_ms))));
    fputs("</svg>\n", page);
}
