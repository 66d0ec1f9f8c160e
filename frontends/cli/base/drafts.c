#include "base/drafts.h"

#include "base/macros.h"

#include <signal.h>
#include <unistd.h>

static draft *volatile drafts;

void remove_drafts(void) {
    for (const draft *entry = drafts; entry; entry = entry->next)
        if (entry->path)
            unlink(entry->path);
}

static void end_by_signal(int number) {
    remove_drafts();
    raise(number);
}

static void catch_signals(void) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    for (size_t i = 0; i < COUNT(numbers); i++) {
        struct sigaction before, action = {.sa_handler = end_by_signal, .sa_flags = SA_RESETHAND};
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
            sigaction(numbers[i], &action, NULL);
    }
}

void begin_draft(draft *self) {
    catch_signals();
    self->next = drafts;
    drafts = self;
}

void end_draft(const draft *self) {
    if (self->path)
        unlink(self->path);
    drafts = self->next;
}
