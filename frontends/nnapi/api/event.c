/* Events: the end of a job on another thread, or a fence, which is a descriptor that becomes readable. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include "api/objects.h"

struct nn_event {
    reference_count references;
    int fence; /* -1 for a job. */
    int (*job)(void *);
    void *argument;
    pthread_t thread;
    pthread_mutex_t lock; /* Many may wait, but only one may join the thread. */
    bool joined;
    int result;
};

static nn_event *new_event(void) {
    nn_event *event = malloc(sizeof *event);
    if (event) {
        *event = (nn_event){.references = 1, .fence = -1};
        pthread_mutex_init(&event->lock, NULL);
    }
    return event;
}

static void destroy(nn_event *event) {
    if (event->fence >= 0)
        close(event->fence);
    pthread_mutex_destroy(&event->lock);
    free(event);
}

static void *run_job(void *argument) {
    nn_event *event = argument;
    event->result = event->job(event->argument);
    return NULL;
}

int start_event(int (*job)(void *), void *argument, nn_event **event) {
    nn_event *self = new_event();
    if (!self)
        return NO_MEMORY();
    self->job = job;
    self->argument = argument;
    int failure = pthread_create(&self->thread, NULL, run_job, self);
    if (failure) {
        destroy(self);
        return REFUSE(NN_OP_FAILED, "a thread cannot be started: %s", strerror(failure));
    }
    *event = self;
    return NN_NO_ERROR;
}

static int wait_for_job(nn_event *event) {
    pthread_mutex_lock(&event->lock);
    if (!event->joined)
        pthread_join(event->thread, NULL);
    event->joined = true;
    pthread_mutex_unlock(&event->lock);
    return event->result;
}

static int wait_for_fence(int fence) {
    struct pollfd watched = {.fd = fence, .events = POLLIN};
    while (poll(&watched, 1, -1) < 0)
        if (errno != EINTR && errno != EAGAIN)
            return REFUSE(NN_OP_FAILED, "a fence cannot be waited for: %s", strerror(errno));
    if (!(watched.revents & POLLIN) || watched.revents & POLLERR)
        return REFUSE(NN_OP_FAILED, "a fence reports an error");
    return NN_NO_ERROR;
}

int ANeuralNetworksEvent_wait(nn_event *event) {
    REQUIRE_POINTERS(event);
    return event->job ? wait_for_job(event) : wait_for_fence(event->fence);
}

void retain_event(const nn_event *event) { retain(&event->references); }

void release_event(nn_event *event) {
    if (!release_was_last(&event->references))
        return;
    if (event->job)
        wait_for_job(event);
    destroy(event);
}

/* It waits, because the program may go on to free the execution's buffers. */
void ANeuralNetworksEvent_free(nn_event *event) {
    if (!event)
        return;
    if (event->job)
        wait_for_job(event);
    release_event(event);
}

int ANeuralNetworksEvent_createFromSyncFenceFd(int fd, nn_event **event) {
    REQUIRE_POINTERS(event);
    *event = NULL;
    int fence = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (fence < 0)
        return REFUSE(NN_BAD_DATA, "descriptor %d cannot be used as a fence: %s", fd, strerror(errno));
    *event = new_event();
    if (!*event) {
        close(fence);
        return NO_MEMORY();
    }
    (*event)->fence = fence;
    return NN_NO_ERROR;
}

int ANeuralNetworksEvent_getSyncFenceFd(const nn_event *event, int *fd) {
    REQUIRE_POINTERS(fd);
    *fd = -1;
    REQUIRE_POINTERS(event);
    if (event->job)
        return NN_BAD_DATA; /* This is how programs ask whether there is a fence, so it is not worth a message. */
    *fd = fcntl(event->fence, F_DUPFD_CLOEXEC, 0);
    return *fd >= 0 ? NN_NO_ERROR : REFUSE(NN_OP_FAILED, "the fence cannot be duplicated: %s", strerror(errno));
}
