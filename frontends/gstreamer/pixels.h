/* The properties `mean` and `std`, and whether it is known what pixel values a model takes. */
#ifndef LINNET_GSTREAMER_PIXELS_H
#define LINNET_GSTREAMER_PIXELS_H

#include "engine.h"

/* Sets the engine's rule, from the properties or else from the model. */
linnet_status choose_pixels(engine *model, linnet_error *error);
/* Fails if the rule is only a guess. That matters to video alone, so the engine still loads. */
linnet_status check_pixels_are_known(const engine *model, linnet_error *error);

#endif
