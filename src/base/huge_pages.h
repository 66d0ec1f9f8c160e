/* Memory for weights that each run fetches from main memory. With small pages, translating their addresses can take a
 * third of that time. Most such blocks are smaller than a huge page, so they are cut from one range, side by side. */
#ifndef LN_BASE_HUGE_PAGES_H
#define LN_BASE_HUGE_PAGES_H

#include "base/memory.h"

/* The rest of the latest range. Start zeroed. One thread may use it at a time. */
typedef struct ln_huge_pages {
    char *next, *end;
} ln_huge_pages;

/* False if the block is too small to fill whole pages, or the heap's memory is not the system's. */
bool ln_suits_huge_pages(const ln_heap *heap, size_t bytes);
/* As ln_alloc and ln_free, for a block that suits. */
void *ln_alloc_in_huge_pages(ln_huge_pages *pages, ln_heap *heap, size_t bytes, linnet_error *err);
void ln_free_in_huge_pages(ln_heap *heap, void *memory, size_t bytes);
/* Gives back the rest of the range. The blocks stay. */
void ln_close_huge_pages(ln_huge_pages *pages);

#endif
