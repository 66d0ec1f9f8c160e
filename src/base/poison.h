/* Tells AddressSanitizer which of the memory that Linnet manages by itself must not be touched. */
#ifndef LN_BASE_POISON_H
#define LN_BASE_POISON_H

#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#define LN_POISON(start, bytes) ASAN_POISON_MEMORY_REGION(start, bytes)
#define LN_UNPOISON(start, bytes) ASAN_UNPOISON_MEMORY_REGION(start, bytes)
enum { LN_SANITIZED = 1 };
#else
#define LN_POISON(start, bytes) ((void)0)
#define LN_UNPOISON(start, bytes) ((void)0)
enum { LN_SANITIZED = 0 };
#endif

#endif
