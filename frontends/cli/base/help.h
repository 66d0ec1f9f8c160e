/* --help, the man page and bash completion, all from the subcommands' tables. */
#ifndef LINNET_CLI_BASE_HELP_H
#define LINNET_CLI_BASE_HELP_H

#include "base/arguments.h"

#include <stdio.h>

void print_help(const command *chosen);

/* NULL ends `commands`. */
void print_overview(FILE *stream, const command *const *commands);
void print_manual(const command *const *commands);
void print_completion(const command *const *commands);

#endif
