/* Making and listing folders. */
#ifndef LINNET_CLI_BASE_FOLDERS_H
#define LINNET_CLI_BASE_FOLDERS_H

void make_folders(const char *path);
/* Temporaries, ending with NULL: the paths in a folder whose names match an extended regular expression. */
const char **files_matching(const char *folder, const char *pattern);

#endif
