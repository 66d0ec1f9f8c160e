/* Runs models as told on stdin and answers on stdout, so that Python on the build machine can test and measure a build
 * for another machine. tests/python/emulation.py is the other end.
 *
 * A number is 64 bits, and a blob is its length and its bytes. Each answer starts with a status and a message, and goes
 * on only after LINNET_OK. The end of stdin ends the program. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../../bench/qemu/marks.h"
#include "linnet/linnet.h"

enum { REQUEST_OPEN = 1, REQUEST_PREPARE = 2, REQUEST_RUN = 3, REQUEST_ENTER = 4 };

typedef struct puppet {
    linnet_model *model;
    linnet_program *program;
    linnet_runner *runner;
    linnet_error error;
} puppet;

static _Noreturn void give_up(const char *why) {
    fprintf(stderr, "puppet: %s\n", why);
    exit(2);
}

static void get(void *to, size_t size) {
    if (fread(to, 1, size, stdin) != size)
        give_up("the request is cut short");
}

static uint64_t get_number(void) {
    uint64_t number;
    get(&number, sizeof number);
    return number;
}

static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count + 1, size);
    if (!memory)
        give_up("out of memory");
    return memory;
}

/* The caller frees it. A NUL follows its bytes. */
static char *get_blob(size_t *size) {
    *size = (size_t)get_number();
    char *blob = allocate(*size, 1);
    get(blob, *size);
    return blob;
}

static char *get_text(void) { return get_blob(&(size_t){0}); }

static void put_number(uint64_t number) { fwrite(&number, sizeof number, 1, stdout); }

static void put_blob(const void *data, size_t size) {
    put_number(size);
    if (size)
        fwrite(data, 1, size, stdout);
}

static void put_text(const char *text) { put_blob(text, strlen(text)); }

static bool is_well(const puppet *p) { return p->error.status == LINNET_OK; }

static bool put_status(const puppet *p) {
    put_number(p->error.status);
    put_text(is_well(p) ? "" : p->error.message);
    return is_well(p);
}

static void close_model(puppet *p) {
    linnet_runner_destroy(p->runner);
    linnet_program_destroy(p->program);
    linnet_model_close(p->model);
    *p = (puppet){0};
}

/* Takes a path, the model's offset in that file, and options. Gives the instruction set and the number of threads. */
static void open_model(puppet *p) {
    close_model(p);
    char *path = get_text();
    uint64_t offset = get_number();
    int fd = open(path, O_RDONLY);
    free(path);
    linnet_options *options;
    if (fd < 0 || linnet_options_create(&options, NULL) != LINNET_OK)
        give_up("cannot open the model's file");
    for (uint64_t count = get_number(); count; count--) {
        char *name = get_text(), *value = get_text();
        if (is_well(p))
            linnet_options_set(options, name, value, &p->error);
        free(name);
        free(value);
    }
    if (is_well(p) && linnet_model_open_fd(fd, offset, 0, options, &p->model, &p->error) == LINNET_OK &&
        linnet_program_create(p->model, options, &p->program, &p->error) == LINNET_OK)
        linnet_runner_create(p->program, &p->runner, &p->error);
    linnet_options_destroy(options);
    close(fd);
    if (put_status(p)) {
        put_text(linnet_program_isa(p->program));
        put_number(linnet_program_thread_count(p->program));
    }
}

static void get_shape(puppet *p, size_t input) {
    int32_t dims[LINNET_MAX_RANK];
    size_t rank = (size_t)get_number();
    if (rank > LINNET_MAX_RANK)
        give_up("an input has too many dimensions");
    for (size_t i = 0; i < rank; i++)
        dims[i] = (int32_t)get_number();
    if (is_well(p))
        linnet_runner_resize(p->runner, input, dims, rank, &p->error);
}

/* Values are a list of blobs: one for each string, or one for all numbers. */
static void get_values(puppet *p, size_t input) {
    size_t count = (size_t)get_number(), *sizes = allocate(count, sizeof *sizes);
    char **blobs = allocate(count, sizeof *blobs);
    for (size_t i = 0; i < count; i++)
        blobs[i] = get_blob(&sizes[i]);
    if (is_well(p) && linnet_tensor_type(linnet_runner_input(p->runner, input)) == LINNET_STRING)
        linnet_runner_write_strings(p->runner, input, (const char *const *)blobs, sizes, count, &p->error);
    else if (is_well(p))
        linnet_runner_write_input(p->runner, input, blobs[0], sizes[0], &p->error);
    for (size_t i = 0; i < count; i++)
        free(blobs[i]);
    free(blobs);
    free(sizes);
}

static void put_tensor(const linnet_tensor *tensor) {
    put_text(linnet_type_name(linnet_tensor_type(tensor)));
    put_number(linnet_tensor_rank(tensor));
    for (size_t i = 0; i < linnet_tensor_rank(tensor); i++)
        put_number((uint64_t)linnet_tensor_dims(tensor)[i]);
    if (linnet_tensor_type(tensor) != LINNET_STRING) {
        put_blob(linnet_tensor_data(tensor), linnet_tensor_byte_size(tensor));
        return;
    }
    for (size_t i = 0, length; i < linnet_tensor_element_count(tensor); i++) {
        const char *string = linnet_tensor_string(tensor, i, &length);
        put_blob(string, length);
    }
}

/* Gives the number of inputs that follow. */
static size_t begin_request(puppet *p) {
    if (!p->runner)
        give_up("no model is open");
    p->error.status = LINNET_OK;
    return (size_t)get_number();
}

/* Takes a signature's key. Each output that is named like an input is from then on written over that input. */
static void enter_signature(puppet *p) {
    char *key = get_text();
    const linnet_signature *signature = linnet_model_find_signature(p->model, key);
    linnet_runner_select(p->runner, key, &p->error);
    free(key);
    for (size_t i = 0; is_well(p) && i < signature->output_count; i++) {
        int input = linnet_runner_find_input(p->runner, signature->output_names[i]);
        if (input >= 0)
            linnet_runner_bind_output(p->runner, i, linnet_runner_input_data(p->runner, (size_t)input),
                                      linnet_tensor_byte_size(linnet_runner_input(p->runner, (size_t)input)),
                                      &p->error);
    }
    put_status(p);
}

/* Takes the inputs' shapes. Gives the bytes of memory in use. */
static void prepare_model(puppet *p) {
    for (size_t i = 0, inputs = begin_request(p); i < inputs; i++)
        get_shape(p, i);
    if (is_well(p))
        linnet_runner_prepare(p->runner, &p->error);
    if (put_status(p))
        put_number(linnet_program_memory_used(p->program));
}

/* Takes the inputs' values. Gives the outputs and the steps. */
static void run_model(puppet *p) {
    for (size_t i = 0, inputs = begin_request(p); i < inputs; i++)
        get_values(p, i);
    if (is_well(p)) {
        close(MARK_START);
        linnet_runner_run(p->runner, &p->error);
        close(MARK_STOP);
    }
    if (!put_status(p))
        return;
    put_number(linnet_runner_output_count(p->runner));
    for (size_t i = 0; i < linnet_runner_output_count(p->runner); i++)
        put_tensor(linnet_runner_output(p->runner, i));
    put_number(linnet_runner_step_count(p->runner));
    for (size_t i = 0; i < linnet_runner_step_count(p->runner); i++) {
        const linnet_step *step = linnet_runner_step(p->runner, i);
        put_text(step->backend);
        put_text(step->kernel);
        put_number(step->multiply_adds);
    }
}

int main(void) {
    puppet p = {0};
    for (uint64_t request; fflush(stdout) == 0 && fread(&request, sizeof request, 1, stdin) == 1;) {
        if (request == REQUEST_OPEN)
            open_model(&p);
        else if (request == REQUEST_PREPARE)
            prepare_model(&p);
        else if (request == REQUEST_RUN)
            run_model(&p);
        else if (request == REQUEST_ENTER)
            enter_signature(&p);
        else
            give_up("the request is unknown");
    }
    close_model(&p);
    return 0;
}
