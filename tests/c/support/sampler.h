/* A small .tflite file that uses every part of the format; tests/python/sampler_model.py writes it. */
#ifndef LN_TESTS_SAMPLER_H
#define LN_TESTS_SAMPLER_H

#include <stddef.h>
#include <stdint.h>

extern const char sampler_path[];
/* The caller frees it. */
uint8_t *read_sampler(size_t *size);

#endif
