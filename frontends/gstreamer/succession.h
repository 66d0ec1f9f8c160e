/* The engines for which buffers may still come. After a change of model, upstream is asked for the new size, but frames
 * of the sizes that it was asked for before are still on their way, in that order. */
#ifndef LINNET_GSTREAMER_SUCCESSION_H
#define LINNET_GSTREAMER_SUCCESSION_H

#include "engine.h"

typedef struct succession {
    GSList *oldest; /* Each entry holds a reference. */
} succession;

/* These two give NULL if there is no engine. The second gives the newest that takes the caps, or else the newest. */
engine *newest_engine(const succession *self);
engine *engine_for(const succession *self, const GstCaps *caps);

/* References that are dropped go to `retired`, so that the caller can release them outside its lock. */
void add_engine(succession *self, engine *model, GSList **retired);
/* Drops those that the stream has left behind, now that it has these caps. */
void retire_engines(succession *self, const GstCaps *caps, GSList **retired);
void release_engines(GSList *retired);

#endif
