/* Which files the command may replace: those that it wrote, unless they have changed since or are inputs of this run.
 *
 * Raw bytes and text have no room for a mark, so a written file gets a stamp beside its contents: its size, time and
 * name, in an extended attribute. Editing or renaming the file makes the stamp wrong, and the file the user's.
 *
 * `read_file` protects what it reads, and `create_file` checks what it replaces. A subcommand also checks its outputs
 * before it does any work, once its inputs are protected. */
#ifndef LINNET_CLI_BASE_OWNERSHIP_H
#define LINNET_CLI_BASE_OWNERSHIP_H

#include "base/arguments.h"

extern const flag overwrite_flags[]; /* --force, for subcommands that write files. */

void allow_overwriting(bool force);
void protect_input(const char *path);
void stamp_output(const char *path);
bool is_own_output(const char *path); /* Written by the command, in any run, and unchanged since. */
/* Fails if writing there would lose something. */
void require_replaceable(const char *path);
/* The same for a path that the user gave. Its folder must exist, and no other output may have claimed it. */
void claim_output(const char *path);
void remove_output(const char *path);

#endif
