/* Files that are still being written. They are removed if a failure or a signal ends the process. */
#ifndef LINNET_CLI_BASE_DRAFTS_H
#define LINNET_CLI_BASE_DRAFTS_H

typedef struct draft {
    const char *path; /* NULL while there is no file to remove. */
    struct draft *next;
} draft;

void begin_draft(draft *self);
/* Removes the file, if there is one. Drafts must end latest first. */
void end_draft(const draft *self);
void remove_drafts(void);

#endif
