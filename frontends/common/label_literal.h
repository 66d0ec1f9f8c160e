/* Label files that are a list or a dictionary in Python or JSON. */
#ifndef LINNET_COMMON_LABEL_LITERAL_H
#define LINNET_COMMON_LABEL_LITERAL_H

#include "label_list.h"

/* The literal's opening bracket, perhaps behind "labels =" or "names:"; NULL for lines such as "[PAD]". */
char *find_label_literal(char *text);
/* Reads from that bracket on. `labels->names` and the scratch array `numbers` have room for each item. Gives NULL, or
 * else what is wrong. */
const char *read_label_literal(label_list *labels, size_t *numbers, char *text);

/* Whether it is one of TensorFlow's label maps, which are in protobuf's text format. */
bool is_label_map(char *text);

#endif
