/* Several settings in one string, as pipelines and LINNET_OPTIONS give them: "threads=2,backends=opencl,cpu". */
#ifndef LINNET_COMMON_SETTING_LIST_H
#define LINNET_COMMON_SETTING_LIST_H

#include <stdbool.h>

/* Cuts the next setting off the front of `*rest`, in place; false at the end. `mark` stands between a name and its
 * value. A comma ends a value only if another name and mark follow. `*value` is NULL if the mark is missing. */
bool next_setting(char **rest, char mark, const char **name, const char **value);

#endif
