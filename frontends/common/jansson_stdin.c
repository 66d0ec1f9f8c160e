/* Lets a shared library hold Debian's static Jansson. On x86-64 that refers to `stdin` in a way that only an executable
 * may, and only to name the stream in json_loadf's errors. The linker's --wrap=stdin points the reference here. */
#include <stdio.h>

__attribute__((visibility("hidden"))) FILE *const __wrap_stdin = NULL; /* NOLINT(*-reserved-identifier,cert-dcl*) */
