/* linnet run --draw: masks and boxes over the picture that went in. */
#include "base/console.h"
#include "base/files.h"
#include "base/json.h"
#include "base/scope.h"
#include "common/values.h"
#include "inputs/decode.h"
#include "inputs/pixels.h"
#include "outputs/outputs.h"
#include "stb.h"

#include <math.h>
#include <stdio.h>

enum { LONGEST_CAPTION = 60, QUAD_FLOATS = 16, QUADS_A_LETTER = 16, FONT_HEIGHT = 10, PIXELS_A_STROKE = 300 };
static const double mask_opacity = 0.55;

typedef struct colour {
    uint8_t level[3];
} colour;

typedef struct canvas {
    colour *pixels;
    int width, height;
    int stroke; /* The thickness of lines, and the scale of letters. */
} canvas;

static canvas new_canvas(int width, int height) {
    int stroke = ((width < height ? width : height) + PIXELS_A_STROKE / 2) / PIXELS_A_STROKE;
    return (canvas){temporary((size_t)width * (size_t)height, sizeof(colour)), width, height, stroke ? stroke : 1};
}

/* Light colours, whose hues are a golden angle apart so that neighbouring classes differ. */
static colour class_colour(double index) {
    colour result;
    for (int c = 0; c < 3; c++)
        result.level[c] = (uint8_t)(165 + 90 * cos(index * M_PI * (3 - sqrt(5)) - c * 2 * M_PI / 3));
    return result;
}

static int clamped(double value, int limit) { return (int)fmin(fmax(round(value), 0), limit); }

static void fill(const canvas *self, double left, double top, double right, double bottom, colour paint) {
    for (int y = clamped(top, self->height); y < clamped(bottom, self->height); y++)
        for (int x = clamped(left, self->width); x < clamped(right, self->width); x++)
            self->pixels[(size_t)y * (size_t)self->width + (size_t)x] = paint;
}

/* The caption's bottom left corner goes as near to the point as the canvas allows. */
static void draw_caption(const canvas *self, double x, double y, const json_t *entry, const char *figure) {
    const char *label = text_at(entry, "label");
    char text[LONGEST_CAPTION + 16];
    snprintf(text, sizeof text, "%.*s %s", LONGEST_CAPTION,
             label ? label : format_text("class %.0f", number_at(entry, "index")), figure);
    for (char *c = text; *c; c++)
        *c = *c >= ' ' && *c <= '~' ? *c : '?'; /* The font has nothing else. */
    size_t room = sizeof text * QUADS_A_LETTER * QUAD_FLOATS;
    float *quads = temporary(room, sizeof *quads);
    const float *end = quads + (size_t)text_quads(text, quads, (int)(room * sizeof *quads)) * QUAD_FLOATS;
    double scale = self->stroke, width = 0, height = (FONT_HEIGHT + 2) * scale;
    for (const float *quad = quads; quad < end; quad += QUAD_FLOATS)
        width = fmax(width, (quad[8] + 4) * scale);
    double left = fmax(fmin(x, self->width - width), 0), top = fmax(fmin(y, self->height) - height, 0);
    fill(self, left, top, left + width, top + height, class_colour(number_at(entry, "index")));
    for (const float *quad = quads; quad < end; quad += QUAD_FLOATS)
        fill(self, left + (quad[0] + 2) * scale, top + (quad[1] + 2) * scale, left + (quad[8] + 2) * scale,
             top + (quad[9] + 2) * scale, (colour){{0}});
}

static void draw_detection(const canvas *self, const json_t *entry) {
    int edges[4] = {0};
    EACH(edge, at(entry, "box")) {
        int size = edge_index % 2 ? self->width : self->height;
        edges[edge_index] = clamped(json_number_value(edge) * size, size);
    }
    int top = edges[0], left = edges[1], bottom = edges[2], right = edges[3], line = self->stroke + 1;
    colour paint = class_colour(number_at(entry, "index"));
    fill(self, left, top, right, top + line, paint);
    fill(self, left, bottom - line, right, bottom, paint);
    fill(self, left, top, left + line, bottom, paint);
    fill(self, right - line, top, right, bottom, paint);
    draw_caption(self, left, top, entry, format_text("%.2f", number_at(entry, "score")));
}

static size_t mask_pixel(const canvas *self, const mask *grid, int x, int y) {
    size_t row = (size_t)((fmin(y, self->height - 1) + 0.5) / self->height * (double)grid->height);
    return row * grid->width + (size_t)((fmin(x, self->width - 1) + 0.5) / self->width * (double)grid->width);
}

/* Class 0 is left as it is, being the background in nearly all models. */
static void draw_mask(const canvas *self, const mask *grid, const json_t *shares) {
    size_t *classes = temporary(grid->height * grid->width, sizeof *classes);
    colour *palette = temporary(mask_class_count(grid), sizeof *palette), *pixel = self->pixels;
    for (size_t i = 0; i < grid->height * grid->width; i++)
        classes[i] = mask_class(grid, i);
    for (size_t i = 0; i < mask_class_count(grid); i++)
        palette[i] = class_colour((double)i);
    for (int y = 0; y < self->height; y++)
        for (int x = 0; x < self->width; x++, pixel++) {
            size_t index = classes[mask_pixel(self, grid, x, y)];
            bool on_border = index != classes[mask_pixel(self, grid, x + self->stroke, y)] ||
                             index != classes[mask_pixel(self, grid, x, y + self->stroke)];
            for (int c = 0; index && c < 3; c++)
                pixel->level[c] =
                    (uint8_t)(pixel->level[c] + mask_opacity * (palette[index].level[c] - pixel->level[c]));
            if (on_border)
                *pixel = (colour){{UINT8_MAX, UINT8_MAX, UINT8_MAX}};
        }
    int line = (FONT_HEIGHT + 2) * self->stroke, y = 0;
    EACH(entry, shares)
        if (number_at(entry, "index") > 0 && (y += line) < self->height / 2)
            draw_caption(self, 0, y, entry, format_text("%.1f%%", 100 * number_at(entry, "share")));
}

static canvas from_input(const sample *fed) {
    if (!fed->first_picture.path)
        fail("--draw needs a picture as an input, to draw on");
    picture image = decode_picture(&fed->first_picture, 3);
    canvas self = new_canvas(image.width, image.height);
    for (size_t i = 0; i < (size_t)image.width * (size_t)image.height * 3; i++)
        self.pixels[i / 3].level[i % 3] = (uint8_t)lround(pixel_value(&image, i));
    return self;
}

/* The usual ranges are told apart by the values, which may overshoot them a little. Any other is stretched. */
static canvas from_output(const mask *grid, const json_t *summary) {
    double low = number_at(summary, "min"), high = number_at(summary, "max"), black = low, white = high;
    if (grid->channels == 3 && low > -1.5 && high < 1.5) {
        black = low < -0.25 ? -1 : 0;
        white = 1;
    } else if (grid->channels == 3 && low > -64 && high < 320) {
        black = 0;
        white = 255;
    }
    note_once("the output is drawn as a picture, from %g for black to %g for white", black, white);
    canvas self = new_canvas((int)grid->width, (int)grid->height);
    size_t pixels = grid->height * grid->width;
    for (size_t i = 0; i < pixels; i++)
        for (size_t c = 0; c < 3; c++) {
            size_t channel = c % grid->channels,
                   index = grid->planar ? channel * pixels + i : i * grid->channels + channel;
            self.pixels[i].level[c] =
                (uint8_t)clamped(255 * (real_value(grid->tensor, index) - black) / (white - black), 255);
        }
    return self;
}

static canvas compose(const sample *fed, const run_meaning *meaning, const json_t *result) {
    size_t masked = first_with_role(meaning, MASK), pictured = first_with_role(meaning, PICTURE);
    const json_t *outputs = at(result, "outputs"), *detections = at(result, "detections");
    if (masked == SIZE_MAX && !meaning->detects) {
        if (pictured == SIZE_MAX)
            fail_all("--draw has nothing to draw: no output is a mask or a picture, nor are they a detector's boxes, "
                     "classes, scores and count");
        return from_output(&meaning->outputs[pictured].grid, json_array_get(outputs, pictured));
    }
    canvas self = from_input(fed);
    if (masked != SIZE_MAX)
        draw_mask(&self, &meaning->outputs[masked].grid, at(json_array_get(outputs, masked), "mask"));
    for (size_t i = json_array_size(detections); i--;) /* The best comes last, to lie on top. */
        draw_detection(&self, json_array_get(detections, i));
    return self;
}

static void write_bytes(void *stream, void *data, int size) { fwrite(data, 1, (size_t)size, stream); }

void draw_result(const char *path, const sample *fed, const run_meaning *meaning, const json_t *result) {
    canvas self = compose(fed, meaning, result);
    new_file *target = create_file(path);
    if (!stbi_write_png_to_func(write_bytes, target->stream, self.width, self.height, 3, self.pixels, 0))
        fail("cannot write %s: out of memory", path);
    commit_file(target);
}
