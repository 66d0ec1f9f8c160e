/* The flags that set the library's options. */
#ifndef LINNET_CLI_BASE_OPTIONS_H
#define LINNET_CLI_BASE_OPTIONS_H

#include "base/arguments.h"
#include "base/job.h"

#include <linnet/linnet.h>

/* --signature, --backends, --threads, --isa, --precision and --option. */
extern const flag engine_flags[];
/* Temporary options that log to stderr, set from those of `engine_flags` that were given. */
linnet_options *make_options(const arguments *args);
void set_option(linnet_options *options, const char *name, const char *value);
void apply_setting(linnet_options *options, const char *setting); /* "NAME=VALUE" */
/* Refuses those of `engine_flags` that neither compiled job heeds. `other` may be NULL. */
void require_engine_effects(const arguments *args, const job *self, const job *other);

#endif
