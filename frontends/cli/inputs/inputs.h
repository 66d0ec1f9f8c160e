/* From the files on the command line to a runner's inputs. A sample is one file for each input that has any. */
#ifndef LINNET_CLI_INPUTS_H
#define LINNET_CLI_INPUTS_H

#include "cli.h"
#include "common/media.h"

/* ---- batch.c ---- */

typedef struct file_list {
    size_t count;
    const char **paths;
    const char **names; /* The path within the folder that was given, or else the last part. */
    json_t *results;    /* The paths that were found in a folder, and that the command wrote. */
    bool is_batch, named;
} file_list;

void add_file(file_list *list, const char *path, const char *name); /* `name` may be NULL. */
void add_word(file_list *list, const char *word);                   /* A file, a folder or @LIST. */
/* Results beside other files are no inputs. A folder of nothing else is one model's outputs for the next. */
void drop_earlier_results(file_list *list, const arguments *args);
/* Files from different folders can have one name, and their results must not overwrite each other. */
void make_names_unique(const file_list *list);

/* ---- plan.c ---- */

extern const flag pixel_flags[];  /* --mean and --std. */
extern const flag input_flags[];  /* How to read a file. */
extern const flag stream_flags[]; /* For subcommands that go through every sample and window. */

typedef struct channel_values {
    size_t count; /* 0 if not given, 1 for all channels, or one for each. */
    float values[MOST_CHANNELS];
} channel_values;

channel_values parse_channels(const arguments *args, const char *name);

/* A length of sound; both are 0 if it was not given. */
typedef struct duration {
    size_t samples;
    double seconds;
} duration;

typedef struct input_settings {
    channel_values mean, std;
    duration window, hop;
    int rate;
    bool resize, quantize, decimal_comma, keep_state;
    bool any_pixel_scale; /* The answer does not matter, so pixels that nothing says how to scale stay 0 to 255. */
    bool quiet_zeros;     /* No remark for an input that has no file. */
    bool prefer_text;     /* Numbers as text count as that, even if they have the size of the raw bytes. */
} input_settings;

/* What the samples so far held, and so which flags had an effect. */
typedef struct input_effects {
    bool picture, text, sound;
    bool resizable; /* A file that has a shape of its own. */
    bool quantized; /* Real values went into a quantized input. */
    bool windows;   /* A sound that does not go into one run as a whole. */
} input_effects;

typedef struct input_plan {
    input_settings settings;
    file_list *files; /* By input. */
    size_t *fed_by;   /* By input: the output that it takes after each run, or SIZE_MAX. */
    size_t sample_count;
    const file_list *batch; /* The first list that makes it a batch, or NULL. */
    input_effects *effects;
} input_plan;

input_plan plan_inputs(const job *self, const arguments *args);
input_plan empty_plan(const job *self); /* One sample, without files. */
/* Once samples have been fed: refuses the flags that none of them had a use for. */
void require_input_effects(const input_plan *plan, const arguments *args);
/* Where a sample's files go: `folder` itself, or in a batch a path within it that is named after the sample. */
const char *sample_path(const input_plan *plan, size_t index, const char *folder);

/* ---- feed.c ---- */

typedef struct picture {
    void *pixels; /* Temporary. */
    int width, height, channels;
    bool wide; /* 16 bits a value, and not 8. */
} picture;

typedef struct sample {
    const job *job;
    const input_plan *plan;
    json_t *inputs; /* What went into each input, and how. */
    bool *filled;
    file first_picture; /* Its path is NULL if there is none. */
    size_t picture_input;
    struct sound **sounds; /* By input. */
    struct sound *lead;    /* The first of them; NULL if there is none. */
} sample;

/* Fills the inputs, with the first window of a sound. */
sample *feed_sample(const job *self, const input_plan *plan, size_t index);
/* For subcommands that take one sample, and only time it. */
sample *feed_given_inputs(const job *self, const arguments *args);
/* Once a run's outputs have been read: feeds them back, and moves on to the next window. False if there is none. */
bool advance_sample(sample *self);

/* An .npy file of a dump. It has the shape that its run had, and floats in it are real values. */
void feed_dumped_input(sample *self, size_t input, const char *path);
/* Says on stderr that a batch goes on without this file. */
void note_failed_file(const char *path, const failure *why);

/* Between the readers. */
const char *as_numbers(const file *source); /* Its text if it could be a table of numbers, else NULL. */
const linnet_tensor *declared_input(const job *self, size_t input); /* Before any file resized it. */
void resize_input(const job *self, size_t input, const int32_t *dims, size_t rank);
void write_input(const job *self, size_t input, const void *data, size_t size);
void write_strings(const job *self, size_t input, const char *const *strings, const size_t *lengths, size_t count);
/* Records a filled input. `conversion`, unless NULL, is also told on stderr. */
void describe_input(sample *self, size_t input, const char *path, const char *kind, const char *conversion);
/* Fails with "PATH is WHAT, but input NAME takes ...", and then `advice`. */
_Noreturn void fail_mismatch(const job *self, size_t input, const char *path, const char *what, const char *advice);

/* ---- generated.c ---- */

/* Fills an input with the same evenly spread stored values on every call. */
void fill_with_noise(const job *self, size_t input, double low, double high);
/* The same, over a range that is safe for the input's type. */
void fill_with_default_noise(const job *self, size_t input);
/* `text` is like "1,224,224,3" or "1x224x224x3". */
void resize_from_text(job *self, size_t input, const char *text);

/* The shapes and values of all inputs, to give to another runner of the same model. */
struct input_copy *copy_inputs(const job *self);
void restore_inputs(const job *self, const struct input_copy *copies);

/* ---- array.c, npy.c, npz.c, numbers.c ---- */

typedef struct array {
    linnet_type type;
    size_t element_size, count, rank;
    int32_t dims[LINNET_MAX_RANK];
    unsigned char *data; /* Temporary, and row-major. Strings are UTF-8, padded with NULs. */
} array;

/* Whether a row of `count` elements can fill the input, and with which dims. */
bool shape_for_count(const job *self, size_t input, size_t count, int32_t *dims);
/* Whether the model allows the array's dims, behind any dimensions of 1, and which dims that gives. */
bool fits_declared(const array *values, const linnet_tensor *tensor, int32_t *dims);
/* Whether the array has these dims, apart from dimensions of 1 such as the batch. */
bool same_but_for_ones(const array *values, const int32_t *dims, size_t rank);
void feed_array(sample *self, size_t input, const char *path, const char *kind, const array *values);

bool is_npy(const file *source);
array parse_npy(const file *source);
char numpy_kind(linnet_type type); /* 0 if NumPy has no such type. */

typedef struct npz_member {
    const char *name; /* Without ".npy". */
    file content;
} npz_member;

npz_member *read_npz(const file *source, size_t *count);
void feed_npz(sample *self, size_t input, const file *source);

/* One row of float64, or of `type` if that is a 64-bit integer and holds them. */
array parse_numbers(const char *path, const char *text, linnet_type type);
void feed_numbers(sample *self, size_t input, const char *path, const char *text);

/* ---- picture.c, decode.c, exif.c, packed_bmp.c, pnm.c ---- */

bool is_picture(const file *source);
bool is_pnm(const file *source);
picture decode_pnm(const file *source);
bool is_packed_bmp(const file *source);
picture decode_packed_bmp(const file *source);
/* EXIF's number for how the picture is stored, from 1 (upright) to 8. */
int exif_orientation(const file *source);
/* Upright, and with 1, 3 or 4 channels. */
picture decode_picture(const file *source, int channels);
void check_picture_size(const file *source, int width, int height);
void feed_picture(sample *self, size_t input, const file *source);

static inline double pixel_value(const picture *image, size_t index) { /* From 0 to 255. */
    return image->wide ? ((const uint16_t *)image->pixels)[index] / 257.0 : ((const uint8_t *)image->pixels)[index];
}

/* ---- sound.c, sound_file.c, sound_length.c ---- */

typedef struct sound {
    struct sound_file *source;
    int rate;
    size_t window, hop;
    size_t start, held; /* The window's first sample, and how many of it are not padding. */
    size_t length;      /* As far as the file's header tells; else 0. */
    float *values;
} sound;

/* A source without data is read from its path, piece by piece. */
void feed_sound(sample *self, size_t input, const file *source);
bool next_window(sample *self, size_t input); /* False if the window holds nothing new. */

typedef struct sound_format {
    int rate, channels;
    double seconds;
} sound_format;

/* Gives one channel at `rate`, or at the file's own if that is 0. `format` receives the file's. */
struct sound_file *open_sound(const file *source, int rate, sound_format *format);
size_t read_sound(struct sound_file *self, float *values, size_t count); /* Fewer only at the end. */

enum { LEAST_PLACEHOLDER_LENGTH = 0x7F000000 }; /* Of a streamed WAV or AIFF file, in bytes. */

typedef struct sound_length {
    bool is_cut_off;
    uint64_t zero_at; /* Where a streamed WAV file has 0 for its length, though samples follow; else 0. */
} sound_length;

sound_length check_sound_length(int descriptor); /* It finds nothing in a pipe. */

#endif
