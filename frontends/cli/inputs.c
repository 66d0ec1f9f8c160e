/* Matches the files on the command line to the model's inputs, and tells their formats apart. */
#include "cli.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

file read_file(const char *path) {
    FILE *stream = fopen(path, "rb");
    if (!stream)
        fail("cannot open %s: %s", path, strerror(errno));
    file result = {.path = path};
    /* Read to the end and not by size, so that pipes work. */
    for (size_t capacity = (size_t)1 << 16;; capacity *= 2) {
        unsigned char *grown = realloc(result.data, capacity);
        if (!grown)
            fail("out of memory while reading %s", path);
        result.data = grown;
        result.size += fread(result.data + result.size, 1, capacity - result.size, stream);
        if (result.size < capacity)
            break;
        if (capacity > INT_MAX)
            fail("%s is 2 GiB or larger", path);
    }
    if (ferror(stream))
        fail("cannot read %s: %s", path, strerror(errno));
    fclose(stream);
    result.data[result.size] = '\0';
    return result;
}

static const char *input_name(const job *job, size_t input) {
    return port_name(job, linnet_runner_input(job->runner, input), false);
}

void fail_mismatch(const job *job, size_t input, const file *source, const char *what) {
    const linnet_tensor *tensor = linnet_runner_input(job->runner, input);
    fail("%s is %s, but input %zu '%s' takes %s %s (%zu bytes)", source->path, what, input, input_name(job, input),
         linnet_type_name(linnet_tensor_type(tensor)),
         shape_text(linnet_tensor_dims(tensor), linnet_tensor_rank(tensor)).text, linnet_tensor_byte_size(tensor));
}

bool may_resize(const job *job, size_t input, const int32_t *dims, size_t rank) {
    size_t declared_rank;
    const int32_t *declared = linnet_tensor_declared_dims(linnet_runner_input(job->runner, input), &declared_rank);
    bool fits = rank == declared_rank;
    for (size_t i = 0; fits && i < rank; i++)
        fits = declared[i] < 0 || declared[i] == dims[i];
    return fits || job->args->resize;
}

void resize_input(const job *job, size_t input, const int32_t *dims, size_t rank) {
    linnet_error error;
    if (linnet_runner_resize(job->runner, input, dims, rank, &error) != LINNET_OK)
        fail("%s", error.message);
}

void write_input(const job *job, size_t input, const void *data, size_t size) {
    linnet_error error;
    if (linnet_runner_write_input(job->runner, input, data, size, &error) != LINNET_OK)
        fail("%s", error.message);
}

void write_strings(const job *job, size_t input, const char *const *strings, const size_t *lengths, size_t count) {
    linnet_error error;
    if (linnet_runner_write_strings(job->runner, input, strings, lengths, count, &error) != LINNET_OK)
        fail("%s", error.message);
}

static void feed_file(const job *job, size_t input, const char *path) {
    const linnet_tensor *tensor = linnet_runner_input(job->runner, input);
    bool is_string = linnet_tensor_type(tensor) == LINNET_STRING;
    file source = read_file(path);
    /* Raw bytes can begin like a picture by chance, so a file of just the right size also needs a picture's name. */
    bool fits_raw =
        is_string ? linnet_tensor_element_count(tensor) == 1 : source.size == linnet_tensor_byte_size(tensor);
    if (is_npy(&source)) {
        feed_npy(job, input, &source);
    } else if (!is_string && (has_picture_name(&source) || (!fits_raw && is_picture(&source)))) {
        feed_picture(job, input, &source);
    } else if (!fits_raw) {
        short_text what;
        snprintf(what.text, sizeof what.text, "%zu bytes and neither a picture nor a .npy file", source.size);
        fail_mismatch(job, input, &source, what.text);
    } else if (is_string) {
        write_strings(job, input, &(const char *){(const char *)source.data}, &source.size, 1);
    } else {
        write_input(job, input, source.data, source.size);
    }
    free(source.data);
}

static const char *after_name(const char *word, const char *name) {
    size_t length = strlen(name);
    return length && strncmp(word, name, length) == 0 && word[length] == '=' ? word + length + 1 : NULL;
}

/* Takes a word of the form NAME=FILE, where NAME is an input's name in the signature or its tensor's. */
static bool assign_by_name(const job *job, const char *word, const char **paths) {
    size_t count = linnet_runner_input_count(job->runner);
    for (size_t i = 0; i < 2 * count; i++) {
        size_t input = i < count ? i : i - count;
        const char *path = after_name(word, i < count ? input_name(job, input)
                                                      : linnet_tensor_name(linnet_runner_input(job->runner, input)));
        if (!path)
            continue;
        if (paths[input])
            fail_usage("input '%s' is given twice", input_name(job, input));
        paths[input] = path;
        return true;
    }
    const char *equals = strchr(word, '=');
    if (equals && access(word, F_OK) != 0) {
        char names[2048] = "none";
        for (size_t i = 0, used = 0; i < count && used < sizeof names; i++)
            used += (size_t)snprintf(names + used, sizeof names - used, "%s'%s'", i ? ", " : "", input_name(job, i));
        fail("there is no file %s and no input '%.*s'; the inputs are %s", word, (int)(equals - word), word, names);
    }
    return false;
}

void feed_inputs(const job *job) {
    const arguments *args = job->args;
    size_t count = linnet_runner_input_count(job->runner), unnamed_count = 0;
    if (args->input_count > count)
        fail("the model has %zu input%s, but %zu files were given", count, count == 1 ? "" : "s", args->input_count);
    const char **paths = (const char **)allocate(count, sizeof *paths);
    const char **unnamed = (const char **)allocate(count, sizeof *unnamed);
    for (size_t i = 0; i < args->input_count; i++)
        if (!assign_by_name(job, args->inputs[i], paths))
            unnamed[unnamed_count++] = args->inputs[i];
    for (size_t input = 0, taken = 0; input < count; input++) {
        if (!paths[input] && taken < unnamed_count)
            paths[input] = unnamed[taken++];
        if (paths[input])
            feed_file(job, input, paths[input]);
    }
    for (size_t input = 0; input < count; input++)
        if (!paths[input])
            note("no file for input %zu '%s': using zeros", input, input_name(job, input));
    free((void *)paths);
    free((void *)unnamed);
}
