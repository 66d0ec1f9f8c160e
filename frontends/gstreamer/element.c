/* The plugin, and the element's life from creation to loaded model and back. */
#include "element.h"

GST_DEBUG_CATEGORY(linnet_debug);
GstBaseTransformClass *linnet_base_class;

GType gst_linnet_get_type(void);
G_DEFINE_TYPE(GstLinnet, gst_linnet, GST_TYPE_BASE_TRANSFORM) /* NOLINT(performance-no-int-to-ptr) */

void post_error(GstLinnet *self, const linnet_error *error) {
    g_autofree char *message = g_utf8_make_valid(error->message, -1);
    switch (error->status) {
    case LINNET_IO_ERROR: GST_ELEMENT_ERROR(self, RESOURCE, OPEN_READ, ("%s", message), (NULL)); break;
    case LINNET_BAD_ARGUMENT: GST_ELEMENT_ERROR(self, LIBRARY, SETTINGS, ("%s", message), (NULL)); break;
    case LINNET_BAD_INPUT: GST_ELEMENT_ERROR(self, STREAM, FORMAT, ("%s", message), (NULL)); break;
    default: GST_ELEMENT_ERROR(self, LIBRARY, FAILED, ("%s", message), (NULL)); break;
    }
}

/* Settings that do not suit the stream fail here, where the old model can stay, and not at the next frame. */
static engine *load_for_stream(GstLinnet *self, const settings *wanted, linnet_error *error) {
    engine *model = load_engine(wanted, GST_ELEMENT(self), error);
    g_autoptr(GstCaps) caps = gst_pad_get_current_caps(self->parent.sinkpad);
    if (model && caps && check_settings(model, caps, error) != LINNET_OK)
        g_clear_pointer(&model, unref_engine);
    return model;
}

bool load_newest(GstLinnet *self) {
    settings wanted;
    linnet_error error;
    g_mutex_lock(&self->loading);
    GST_OBJECT_LOCK(self);
    copy_settings(&wanted, &self->settings);
    self->settings_changed = false;
    bool replaces = newest_engine(&self->engines);
    GST_OBJECT_UNLOCK(self);

    engine *model = load_for_stream(self, &wanted, &error);
    bool loaded = model;
    GSList *retired = NULL;
    GST_OBJECT_LOCK(self);
    /* The element may have been stopped meanwhile. */
    if (loaded && (newest_engine(&self->engines) || !replaces)) {
        add_engine(&self->engines, model, &retired);
        self->engines_changed = true;
    }
    GST_OBJECT_UNLOCK(self);
    g_mutex_unlock(&self->loading);
    release_engines(retired);
    unref_engine(model);
    clear_settings(&wanted);
    if (!loaded)
        post_error(self, &error);
    return loaded;
}

static gboolean start(GstBaseTransform *base) { return load_newest((GstLinnet *)base); }

static gboolean stop(GstBaseTransform *base) {
    GstLinnet *self = (GstLinnet *)base;
    GST_OBJECT_LOCK(self);
    GSList *retired = g_steal_pointer(&self->engines.oldest);
    self->running = NULL;
    gst_clear_caps(&self->output_caps);
    self->window_time = self->run_time = self->inferences = self->bound_inferences = 0;
    GST_OBJECT_UNLOCK(self);
    release_engines(retired);
    stop_stream(&self->stream);
    return TRUE;
}

static void finalize(GObject *object) {
    GstLinnet *self = (GstLinnet *)object;
    clear_settings(&self->settings);
    g_mutex_clear(&self->loading);
    G_OBJECT_CLASS(linnet_base_class)->finalize(object);
}

static void gst_linnet_init(GstLinnet *self) {
    g_mutex_init(&self->loading);
    gst_base_transform_set_passthrough(&self->parent, FALSE);
    gst_base_transform_set_qos_enabled(&self->parent, TRUE);
}

static void gst_linnet_class_init(GstLinnetClass *class) {
    GstElementClass *element = GST_ELEMENT_CLASS(class);
    linnet_base_class = gst_linnet_parent_class;
    G_OBJECT_CLASS(class)->finalize = finalize;
    class->parent.start = start;
    class->parent.stop = stop;
    install_properties(G_OBJECT_CLASS(class));
    install_dataflow(&class->parent);

    g_autoptr(GstCaps) input = gst_caps_from_string("video/x-raw; audio/x-raw; " TENSOR_CAPS);
    g_autoptr(GstCaps) output = gst_caps_from_string(TENSOR_CAPS "; video/x-raw; audio/x-raw");
    gst_element_class_add_pad_template(element, gst_pad_template_new("sink", GST_PAD_SINK, GST_PAD_ALWAYS, input));
    gst_element_class_add_pad_template(element, gst_pad_template_new("src", GST_PAD_SRC, GST_PAD_ALWAYS, output));
    gst_element_class_set_static_metadata(element, "Linnet", "Filter/Analyzer/Video/Audio/Tensor",
                                          "Runs a .tflite or .circle model on video, audio or tensors",
                                          "The Linnet authors");
}

static gboolean register_element(GstPlugin *plugin) {
    GST_DEBUG_CATEGORY_INIT(linnet_debug, "linnet", 0, "Linnet");
    return gst_element_register(plugin, "linnet", GST_RANK_NONE, gst_linnet_get_type());
}

#define PACKAGE "linnet"
GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, linnet, "Inference with Linnet", register_element,
                  PLUGIN_VERSION, "MIT/X11", "Linnet", "Linnet")
