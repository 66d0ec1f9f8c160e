/* Label files with one name a line, in order of class or beside the class's number. */
#ifndef LINNET_COMMON_LABEL_LINES_H
#define LINNET_COMMON_LABEL_LINES_H

#include "label_list.h"

/* Cuts `labels->text` into names. `labels->names` and the scratch array `numbers` have room for each line. Gives NULL,
 * or else what is wrong. */
const char *read_label_lines(label_list *labels, size_t *numbers);

#endif
