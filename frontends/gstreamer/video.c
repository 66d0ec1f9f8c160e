#include "video.h"

static GstVideoFormat format_for(int channels) {
    return channels == 1 ? GST_VIDEO_FORMAT_GRAY8 : channels == 3 ? GST_VIDEO_FORMAT_RGB : GST_VIDEO_FORMAT_RGBA;
}

bool takes_picture(const linnet_tensor *tensor, image_layout *layout) {
    linnet_type type = linnet_tensor_type(tensor);
    if (!has_real_values(type) || type == LINNET_BOOL || linnet_type_bits(type) < 8 ||
        !find_image_layout(tensor, layout))
        return false;
    for (size_t axis = layout->height_axis; axis < layout->height_axis + 2; axis++)
        if (linnet_tensor_dims(tensor)[axis] <= 1 && !is_open_dim(tensor, axis))
            return false;
    /* A matrix with an open first dim is a batch of rows. */
    return linnet_tensor_rank(tensor) > 2 || linnet_tensor_dims(tensor)[0] > 1;
}

GstCaps *video_caps(const engine *model) {
    const linnet_tensor *tensor = declared_input(model, 0);
    image_layout layout;
    /* Further inputs would stay zero. */
    if (linnet_runner_input_count(model->runner) > 1 || !takes_picture(tensor, &layout))
        return gst_caps_new_empty();
    if (model->settings.passthrough)
        return gst_caps_from_string(GST_VIDEO_CAPS_MAKE(GST_VIDEO_FORMATS_ALL));
    GstCaps *caps = gst_caps_from_string(GST_VIDEO_CAPS_MAKE("RGB"));
    gst_caps_set_simple(caps, "format", G_TYPE_STRING, gst_video_format_to_string(format_for(layout.channels)), NULL);
    for (size_t side = 0; side < 2; side++)
        if (!is_open_dim(tensor, layout.height_axis + side))
            gst_caps_set_simple(caps, side ? "width" : "height", G_TYPE_INT,
                                linnet_tensor_dims(tensor)[layout.height_axis + side], NULL);
    return caps;
}

static void fill_tables(video_feed *self, const engine *model) {
    const linnet_tensor *tensor = linnet_runner_input(model->runner, 0);
    linnet_type type = linnet_tensor_type(tensor);
    size_t plane = (size_t)self->picture.width * (size_t)self->picture.height;
    self->stores_pixels = type == LINNET_UINT8 && !self->layout.planar;
    for (size_t channel = 0; channel < (size_t)self->layout.channels; channel++)
        for (size_t value = 0; value < 256; value++) {
            size_t first = self->layout.planar ? channel * plane : channel;
            store_value(type, self->tables[channel], value,
                        stored_pixel(&model->pixels, tensor, first, channel, (double)value));
            self->stores_pixels &= ((const uint8_t *)self->tables[channel])[value] == value;
        }
}

linnet_status start_video(video_feed *self, const engine *model, const GstCaps *caps, linnet_error *error) {
    const linnet_tensor *tensor = declared_input(model, 0);
    if (!gst_video_info_from_caps(&self->stream, caps) || !takes_picture(tensor, &self->layout))
        return FAIL(error, LINNET_BAD_INPUT, "the video's caps are incomplete");
    int32_t dims[LINNET_MAX_RANK], *sides = dims + self->layout.height_axis;
    memcpy(dims, linnet_tensor_dims(tensor), linnet_tensor_rank(tensor) * sizeof *dims);
    sides[0] = is_open_dim(tensor, self->layout.height_axis) ? self->stream.height : sides[0];
    sides[1] = is_open_dim(tensor, self->layout.height_axis + 1) ? self->stream.width : sides[1];
    TRY(linnet_runner_resize(model->runner, 0, dims, linnet_tensor_rank(tensor), error));

    /* The converter changes neither the interlacing nor the rate. */
    if (!gst_video_info_set_interlaced_format(&self->picture, format_for(self->layout.channels),
                                              self->stream.interlace_mode, (guint)sides[1], (guint)sides[0]))
        return FAIL(error, LINNET_BAD_INPUT, "the video cannot be converted to the model's picture");
    self->picture.fps_n = self->stream.fps_n;
    self->picture.fps_d = self->stream.fps_d;
    fill_tables(self, model);
    return LINNET_OK;
}

void clear_video(video_feed *self) {
    g_clear_pointer(&self->converter, gst_video_converter_free);
    gst_clear_buffer(&self->converted);
    self->view = (frame_view){0};
}

/* Inlined for each size of element, which then moves in one instruction. */
static inline __attribute__((always_inline)) void translate(const video_feed *self, char *tensor, size_t size) {
    const size_t width = (size_t)self->picture.width, height = (size_t)self->picture.height,
                 channels = (size_t)self->layout.channels;
    const size_t step = (self->layout.planar ? 1 : channels) * size,
                 channel_step = (self->layout.planar ? width * height : 1) * size;
    const uint8_t *row = GST_VIDEO_FRAME_PLANE_DATA(&self->mapped, 0);
    for (size_t y = 0; y < height; y++, row += GST_VIDEO_FRAME_PLANE_STRIDE(&self->mapped, 0), tensor += width * step) {
        if (self->stores_pixels)
            memcpy(tensor, row, width * channels);
        for (size_t channel = 0; !self->stores_pixels && channel < channels; channel++) {
            const char *table = (const char *)self->tables[channel];
            char *to = tensor + channel * channel_step;
#pragma GCC unroll 4
            for (size_t x = 0; x < width; x++)
                memcpy(to + x * step, table + row[x * channels + channel] * size, size);
        }
    }
}

static linnet_status read_view(const video_feed *self, const GstVideoFrame *frame, frame_view *view,
                               linnet_error *error) {
    const int width = GST_VIDEO_FRAME_WIDTH(frame), height = GST_VIDEO_FRAME_HEIGHT(frame);
    *view = (frame_view){width, height, {0, 0, self->stream.width, self->stream.height}};
    const GstVideoCropMeta *crop = gst_buffer_get_video_crop_meta(frame->buffer);
    if (!crop)
        return LINNET_OK;
    if (!crop->width || !crop->height || (gint64)crop->x + crop->width > width ||
        (gint64)crop->y + crop->height > height)
        return FAIL(error, LINNET_BAD_INPUT, "a crop of %u x %u at %u, %u is no part of a frame of %d x %d",
                    crop->width, crop->height, crop->x, crop->y, width, height);
    view->shown = (GstVideoRectangle){(int)crop->x, (int)crop->y, (int)crop->width, (int)crop->height};
    return LINNET_OK;
}

/* The converter stays for as long as the view does. */
static linnet_status choose_converter(video_feed *self, const GstVideoFrame *frame, linnet_error *error) {
    frame_view view;
    TRY(read_view(self, frame, &view, error));
    if (memcmp(&view, &self->view, sizeof view) == 0)
        return LINNET_OK;
    clear_video(self);
    const GstVideoRectangle shown = view.shown;
    if (GST_VIDEO_FRAME_FORMAT(frame) != GST_VIDEO_INFO_FORMAT(&self->picture) || shown.x || shown.y ||
        shown.w != self->picture.width || shown.h != self->picture.height) {
        GstStructure *source =
            gst_structure_new("source", GST_VIDEO_CONVERTER_OPT_SRC_X, G_TYPE_INT, shown.x,
                              GST_VIDEO_CONVERTER_OPT_SRC_Y, G_TYPE_INT, shown.y, GST_VIDEO_CONVERTER_OPT_SRC_WIDTH,
                              G_TYPE_INT, shown.w, GST_VIDEO_CONVERTER_OPT_SRC_HEIGHT, G_TYPE_INT, shown.h, NULL);
        GstVideoInfo whole = frame->info;
        self->converter = gst_video_converter_new(&whole, &self->picture, source);
        if (!self->converter)
            return FAIL(error, LINNET_BAD_INPUT, "the video cannot be converted to the model's picture");
        self->converted = gst_buffer_new_allocate(NULL, self->picture.size, NULL);
    }
    self->view = view;
    return LINNET_OK;
}

static linnet_status convert(video_feed *self, const GstVideoFrame *frame, linnet_error *error) {
    GstVideoFrame picture;
    if (!self->converted || !gst_video_frame_map(&picture, &self->picture, self->converted, GST_MAP_READWRITE))
        return OUT_OF_MEMORY(error);
    gst_video_converter_frame(self->converter, frame, &picture);
    self->mapped = picture;
    return LINNET_OK;
}

static linnet_status map_picture(video_feed *self, GstBuffer *buffer, linnet_error *error) {
    GstVideoFrame frame;
    if (!gst_video_frame_map(&frame, &self->stream, buffer, GST_MAP_READ))
        return FAIL(error, LINNET_BAD_INPUT, "a buffer of %zu bytes does not hold a frame of %d x %d",
                    gst_buffer_get_size(buffer), self->stream.width, self->stream.height);
    linnet_status status = choose_converter(self, &frame, error);
    if (status == LINNET_OK && !self->converter) {
        self->mapped = frame;
        return LINNET_OK;
    }
    if (status == LINNET_OK)
        status = convert(self, &frame, error);
    gst_video_frame_unmap(&frame);
    return status;
}

linnet_status feed_frame(video_feed *self, const engine *model, GstBuffer *buffer, bool *bound, linnet_error *error) {
    TRY(map_picture(self, buffer, error));
    const linnet_tensor *tensor = linnet_runner_input(model->runner, 0);
    bool binds = self->stores_pixels &&
                 GST_VIDEO_FRAME_PLANE_STRIDE(&self->mapped, 0) == self->picture.width * self->layout.channels;
    *bound = binds && !self->converter;
    if (binds)
        return linnet_runner_bind_input(model->runner, 0, GST_VIDEO_FRAME_PLANE_DATA(&self->mapped, 0),
                                        linnet_tensor_byte_size(tensor), error);
    char *data = linnet_runner_input_data(model->runner, 0);
    if (!data)
        return OUT_OF_MEMORY(error);
    switch (linnet_type_bits(linnet_tensor_type(tensor))) {
    case 8: translate(self, data, 1); break;
    case 16: translate(self, data, 2); break;
    case 32: translate(self, data, 4); break;
    default: translate(self, data, 8); break;
    }
    return LINNET_OK;
}

void release_frame(video_feed *self) {
    if (self->mapped.buffer)
        gst_video_frame_unmap(&self->mapped);
    self->mapped.buffer = NULL;
}
