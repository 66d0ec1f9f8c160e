/* Language models as LiteRT's exporters write them, which are known by the names of their inputs. Zeros would put all
 * tokens at position 0 and hide nothing from attention, so a run on them would say little about the model's speed. */
#ifndef LINNET_CLI_INPUTS_LANGUAGE_MODEL_H
#define LINNET_CLI_INPUTS_LANGUAGE_MODEL_H

#include "base/arguments.h"
#include "base/job.h"

bool is_cache_name(const char *name);
/* Whether the job's entry takes a cache and positions in it. */
bool is_language_model(const job *self);
/* Makes each output that has the name and shape of a cache's input go into that input's memory. */
void bind_caches(const job *self);

/* The tokens of one run, and where they go in the cache. */
typedef struct token_span {
    size_t position, count, cache_length;
} token_span;

/* By --position. Without it, a prompt starts at 0 and a single token follows a short prompt. */
token_span choose_token_span(const job *self, const arguments *args);
/* Fills the inputs that are not `filled` yet, as if the cache held the tokens before the span. */
void feed_language_model(const job *self, const bool *filled, token_span span);

#endif
