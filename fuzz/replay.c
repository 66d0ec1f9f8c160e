/* Runs files through a fuzzer without libFuzzer, so that any compiler and sanitizer can. */
#include <stdio.h>
#include <stdlib.h>

#include "fuzz.h"

int main(int count, char **paths) {
    for (int i = 1; i < count; i++) {
        FILE *file = fopen(paths[i], "rb");
        long size = file && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
        uint8_t *data = size > 0 && fseek(file, 0, SEEK_SET) == 0 ? malloc((size_t)size) : NULL;
        if (!data || fread(data, 1, (size_t)size, file) != (size_t)size)
            found_fault("cannot read %s", paths[i]);
        fclose(file);
        fprintf(stderr, "%s\n", paths[i]);
        LLVMFuzzerTestOneInput(data, (size_t)size);
        free(data);
    }
    return count < 2;
}
