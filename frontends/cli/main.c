#include "cli.h"

static void *allocate_json(size_t size) { return allocate(1, size); }

int main(int count, char **words) {
    /* With an allocator that cannot fail, building a report needs no checks. */
    json_set_alloc_funcs(allocate_json, free);
    arguments args = parse_arguments(count, words);
    if (args.command)
        args.command(&args);
    linnet_options_destroy(args.options);
    free((void *)args.inputs);
    finish_output();
    return 0;
}
