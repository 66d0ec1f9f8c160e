/* Classes and boxes, for applications that have no use for tensors. */
#ifndef LINNET_GSTREAMER_FINDINGS_H
#define LINNET_GSTREAMER_FINDINGS_H

#include <gst/video/video.h>

#include "engine.h"

/* The properties that can change from one run to the next, since the model does not depend on them. */
typedef struct reporting {
    guint top;
    gdouble threshold;
    gboolean post_messages;
} reporting;

/* From the property, or else from the model. */
linnet_status load_labels(engine *model, linnet_error *error);

/* After a run, the structure of a bus message, or NULL if the model gives neither classes nor boxes. */
linnet_status read_findings(const engine *model, const reporting *wanted, GstStructure **findings, linnet_error *error);

/* One region for each box, or all that is shown for the best class. */
void attach_regions(GstBuffer *writable, const GstVideoRectangle *shown, const GstStructure *findings);

#endif
