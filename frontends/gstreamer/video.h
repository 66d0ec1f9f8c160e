/* Raw video as a model's input. */
#ifndef LINNET_GSTREAMER_VIDEO_H
#define LINNET_GSTREAMER_VIDEO_H

#include <gst/video/video.h>

#include "engine.h"
#include "values.h"

/* What is to be seen of a frame. With a GstVideoCropMeta the frame can be larger than its caps say. */
typedef struct frame_view {
    int frame_width, frame_height;
    GstVideoRectangle shown;
} frame_view;

typedef struct video_feed {
    GstVideoInfo stream, picture; /* As it arrives, and as the model takes it. */
    frame_view view;              /* Of the last frame. */
    GstVideoConverter *converter; /* Only if that view is not the picture. */
    GstBuffer *converted;
    image_layout layout;
    bool stores_pixels;                  /* The tensor's bytes are the picture's, row padding aside. */
    uint64_t tables[MOST_CHANNELS][256]; /* Room for each byte's element, of any type. */
    GstVideoFrame mapped;
} video_feed;

bool takes_picture(const linnet_tensor *tensor, image_layout *layout);
/* Empty if the model takes no picture. */
GstCaps *video_caps(const engine *model);

linnet_status start_video(video_feed *self, const engine *model, const GstCaps *caps, linnet_error *error);
void clear_video(video_feed *self);

/* The runner may read the buffer until release_frame. */
linnet_status feed_frame(video_feed *self, const engine *model, GstBuffer *buffer, bool *bound, linnet_error *error);
void release_frame(video_feed *self);

#endif
