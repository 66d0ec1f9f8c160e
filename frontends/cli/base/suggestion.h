/* Hints for mistyped names. */
#ifndef LINNET_CLI_BASE_SUGGESTION_H
#define LINNET_CLI_BASE_SUGGESTION_H

#include <stddef.h>

/* " Did you mean 'PREFIXname'?" for the name that is nearest to `word`, or "" if none is near. */
const char *suggestion(const char *word, const char *prefix, const char *const *names, size_t count);

#endif
