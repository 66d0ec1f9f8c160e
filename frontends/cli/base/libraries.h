/* The optional libraries. Each is loaded when first needed, so the command starts on a machine that has none of them.
 */
#ifndef LINNET_CLI_LIBRARIES_H
#define LINNET_CLI_LIBRARIES_H

typedef enum library { LIB_SNDFILE, LIB_SAMPLERATE, LIB_ZIP } library;

/* NULL if it is there; else a temporary such as "libzip, which is not installed (...)". */
const char *missing_library(library which);
/* Fails with "PURPOSE needs ..." if it is not. */
void require_library(library which, const char *purpose);

typedef void any_function(void);
any_function *library_function(library which, const char *name);
/* A function of a library that is there, with the type that its header declares. */
#define FROM(which, function) ((__typeof__(&(function)))library_function(which, #function))

#endif
