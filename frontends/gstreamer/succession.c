#include "succession.h"

engine *newest_engine(const succession *self) { return self->oldest ? g_slist_last(self->oldest)->data : NULL; }

engine *engine_for(const succession *self, const GstCaps *caps) {
    engine *taker = NULL;
    for (const GSList *entry = self->oldest; entry; entry = entry->next)
        taker = takes_caps(entry->data, caps) ? entry->data : taker;
    return taker ? taker : newest_engine(self);
}

/* It stands in for all that take the same, so however often the model changes, one is held for each kind of input. */
void add_engine(succession *self, engine *model, GSList **retired) {
    for (GSList *entry = self->oldest; entry; entry = entry->next) {
        engine *earlier = entry->data;
        if (gst_caps_is_strictly_equal(earlier->input_caps, model->input_caps)) {
            *retired = g_slist_prepend(*retired, earlier);
            entry->data = ref_engine(model);
        }
    }
    if (newest_engine(self) != model)
        self->oldest = g_slist_append(self->oldest, ref_engine(model));
}

/* The stream is at the first that takes the caps, or at a successor that does too. One further on may take them as
 * well, but the sizes between can still come. */
void retire_engines(succession *self, const GstCaps *caps, GSList **retired) {
    GSList *reached = self->oldest;
    while (reached && !takes_caps(reached->data, caps))
        reached = reached->next;
    while (reached && reached->next && takes_caps(reached->next->data, caps))
        reached = reached->next;
    while (reached && self->oldest != reached) {
        *retired = g_slist_prepend(*retired, self->oldest->data);
        self->oldest = g_slist_delete_link(self->oldest, self->oldest);
    }
}

void release_engines(GSList *retired) {
    for (; retired; retired = g_slist_delete_link(retired, retired))
        unref_engine(retired->data);
}
