/* What the fuzzers share. Each is one file that defines this function, and aborts if it finds a fault. */
#ifndef LINNET_FUZZ_H
#define LINNET_FUZZ_H

#include <linnet/linnet.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

_Noreturn void found_fault(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Gives whether it is LINNET_OK. Any other status must come with a sentence. */
bool succeeded(linnet_status status, const linnet_error *error);
/* Under a sanitizer, this shows whether all of the bytes may be read. */
void touch(const void *data, size_t size);

/* One thread, and limits that keep each input short. */
linnet_options *bounded_options(const char *backend);
/* NULL if the model is refused. */
linnet_runner *open_runner(const linnet_model *model, const linnet_options *options);
/* Small values, so that most indices and sizes are valid. The same seed gives the same ones. */
void fill_small(void *data, linnet_type type, size_t count, uint32_t seed);
/* Fills the inputs, runs, and touches the outputs. */
bool run_once(linnet_runner *runner, uint32_t seed, linnet_error *error);

#endif
