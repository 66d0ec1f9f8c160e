/* The element `linnet`: its instance, and the three files that implement its class. */
#ifndef LINNET_GSTREAMER_ELEMENT_H
#define LINNET_GSTREAMER_ELEMENT_H

#include <gst/base/gstbasetransform.h>

#include "stream.h"
#include "succession.h"

typedef struct GstLinnet {
    GstBaseTransform parent;

    /* Under the object's lock. */
    settings settings;
    bool settings_changed;
    reporting reporting;
    succession engines;                 /* Empty while the element is stopped. */
    bool engines_changed;               /* Since the stream last chose one. */
    engine *running;                    /* The stream's. It lags behind until caps come that the newest takes. */
    GstCaps *output_caps;               /* For the stream's input. */
    GstClockTime window_time, run_time; /* The two parts of the latency. */
    guint64 inferences, bound_inferences;

    GMutex loading; /* So that of two changes at once, the later one stays. */
    stream stream;
} GstLinnet;

typedef struct GstLinnetClass {
    GstBaseTransformClass parent;
} GstLinnetClass;

extern GstBaseTransformClass *linnet_base_class;

void install_properties(GObjectClass *class);
void install_dataflow(GstBaseTransformClass *class);

/* Whether upstream could be asked for anything that the newest engine takes. */
bool upstream_suits_newest(GstLinnet *self);

/* Makes the newest engine from the properties. On failure it posts an error, and what there was stays. */
bool load_newest(GstLinnet *self);
void post_error(GstLinnet *self, const linnet_error *error);

#endif
