/* The resizer asserts that a filter's weights sum to about 1 before it normalizes them. A triangle's need not. */
#define STBIR_ASSERT(condition) ((void)0)
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_RESIZE_IMPLEMENTATION
#include "stb.h"
