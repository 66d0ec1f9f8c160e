/* Several settings in one string, as pipelines and LINNET_OPTIONS give them: "threads=2,backends=opencl,cpu". */
#ifndef LINNET_COMMON_SETTING_LIST_H
#define LINNET_COMMON_SETTING_LIST_H

#include <linnet/linnet.h>

/* Cuts the next setting off the front of `*rest`, in place; false at the end. `mark` stands between a name and its
 * value. A comma ends a value only if another name and mark follow. `*value` is NULL if the mark is missing. */
bool next_setting(char **rest, char mark, const char **name, const char **value);

typedef linnet_status option_fn(void *user, const char *name, const char *value, linnet_error *error);
/* `user` is a linnet_options. */
option_fn set_named_option;
/* Visits each name=value of a list with commas between them, which may be NULL. Errors begin with `source`. */
linnet_status visit_options(const char *source, const char *list, option_fn *visit, void *user, linnet_error *error);
/* The same for LINNET_OPTIONS. A program written for another runtime has no other way to give them. */
linnet_status visit_environment_options(option_fn *visit, void *user, linnet_error *error);

#endif
