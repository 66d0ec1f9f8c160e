/* Reads a sound file piece by piece, mixed down and resampled, so that its length does not matter. */
#include "base/libraries.h"
#include "inputs/inputs.h"

#if HAVE_SNDFILE
#include <errno.h>
#include <sndfile.h>
#if HAVE_SAMPLERATE
#include <samplerate.h>
#endif

enum { BLOCK_FRAMES = 4096 };

typedef struct sound_file {
    const char *path;
    SNDFILE *handle;
    SF_INFO info;
    sf_count_t frames_read;
    float *block;
    void *resampler;
    double ratio;
    __typeof__(&sf_readf_float) read_frames;
} sound_file;

/* Leaves the mean of the channels at the start of the block. */
static size_t read_block(sound_file *self, size_t most) {
    sf_count_t frames =
        self->read_frames(self->handle, self->block, most < BLOCK_FRAMES ? (sf_count_t)most : BLOCK_FRAMES);
    size_t channels = (size_t)self->info.channels, count = frames > 0 ? (size_t)frames : 0;
    for (size_t i = 0; i < count; i++) {
        double sum = 0;
        for (size_t c = 0; c < channels; c++)
            sum += self->block[i * channels + c];
        self->block[i] = (float)(sum / (double)channels);
    }
    self->frames_read += (sf_count_t)count;
    return count;
}

#if HAVE_SAMPLERATE
static long supply_block(void *context, float **data) {
    sound_file *self = context;
    *data = self->block;
    return (long)read_block(self, BLOCK_FRAMES);
}

static void release_resampler(void *resampler) { FROM(LIB_SAMPLERATE, src_delete)(resampler); }
#endif

static void start_resampling(sound_file *self, int rate) {
    const char *purpose = format_text("%s: resampling from %d Hz to %d Hz", self->path, self->info.samplerate, rate);
    require_library(LIB_SAMPLERATE, purpose);
#if HAVE_SAMPLERATE
    int problem;
    self->ratio = (double)rate / self->info.samplerate;
    if (FROM(LIB_SAMPLERATE, src_is_valid_ratio)(self->ratio))
        self->resampler =
            FROM(LIB_SAMPLERATE, src_callback_new)(supply_block, SRC_SINC_MEDIUM_QUALITY, 1, &problem, self);
    if (!self->resampler)
        fail("%s is not possible", purpose);
    defer(release_resampler, self->resampler);
#endif
}

static void close_sound(void *handle) { FROM(LIB_SNDFILE, sf_close)(handle); }

static void close_stream(void *stream) { fclose(stream); }

/* libsndfile seeks, so what came through a pipe goes into a file without a name. */
static int descriptor_for(const file *source) {
    FILE *stream = tmpfile();
    if (stream)
        defer(close_stream, stream);
    if (!stream || fwrite(source->data, 1, source->size, stream) != source->size || fseek(stream, 0, SEEK_SET) != 0)
        fail("cannot keep %s in a temporary file: %s", source->path, strerror(errno));
    return fileno(stream);
}

sound_file *open_sound(const file *source, int rate, sound_format *format) {
    const char *path = source->path;
    require_library(LIB_SNDFILE, format_text("%s: reading sound", path));
    sound_file *self = temporary(1, sizeof *self);
    self->path = path;
    self->read_frames = FROM(LIB_SNDFILE, sf_readf_float);
    self->handle = source->data ? FROM(LIB_SNDFILE, sf_open_fd)(descriptor_for(source), SFM_READ, &self->info, SF_FALSE)
                                : FROM(LIB_SNDFILE, sf_open)(path, SFM_READ, &self->info);
    if (!self->handle)
        fail("cannot read %s as sound: %s", path, FROM(LIB_SNDFILE, sf_strerror)(NULL));
    defer(close_sound, self->handle);
    self->block = temporary((size_t)self->info.channels * BLOCK_FRAMES, sizeof(float));
    bool has_length = self->info.seekable && self->info.frames < SF_COUNT_MAX;
    self->info.frames = has_length ? self->info.frames : 0;
    *format =
        (sound_format){self->info.samplerate, self->info.channels, (double)self->info.frames / self->info.samplerate};
    if (rate && rate != self->info.samplerate)
        start_resampling(self, rate);
    return self;
}

static size_t read_some(sound_file *self, float *values, size_t count) {
#if HAVE_SAMPLERATE
    if (self->resampler) {
        long given = FROM(LIB_SAMPLERATE, src_callback_read)(self->resampler, self->ratio, (long)count, values);
        return given > 0 ? (size_t)given : 0;
    }
#endif
    size_t given = read_block(self, count);
    memcpy(values, self->block, given * sizeof *values);
    return given;
}

size_t read_sound(sound_file *self, float *values, size_t count) {
    size_t done = 0;
    for (size_t given = 1; given && done < count; done += given)
        given = read_some(self, values + done, count - done);
    if (FROM(LIB_SNDFILE, sf_error)(self->handle))
        fail("cannot read %s as sound: %s", self->path, FROM(LIB_SNDFILE, sf_strerror)(self->handle));
    /* An MP3's header gives only an estimate. */
    bool exact = (self->info.format & SF_FORMAT_TYPEMASK) == SF_FORMAT_FLAC;
    if (done < count && exact && self->frames_read < self->info.frames)
        fail("cannot read %s as sound: it ends too soon", self->path);
    return done;
}

#else

struct sound_file *open_sound(const file *source, int rate, sound_format *format) {
    (void)rate, (void)format;
    fail("%s: reading sound needs %s", source->path, missing_library(LIB_SNDFILE));
}

size_t read_sound(struct sound_file *self, float *values, size_t count) {
    (void)self, (void)values, (void)count;
    return 0;
}

#endif
