#ifndef LINNET_NNSTREAMER_FILTER_H
#define LINNET_NNSTREAMER_FILTER_H

#include "host.h"

#define FILTER_NAME "linnet"

/* The host writes to it. */
extern nns_framework linnet_framework;

#endif
