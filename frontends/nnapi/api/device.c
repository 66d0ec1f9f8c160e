/* The one device, and the operations that it supports. */
#include "api/objects.h"
#include "translate/support.h"

struct nn_device {
    const char *name;
};

/* TFLite hands nothing to a device called "nnapi-reference". */
static const nn_device the_device = {"linnet"};

static int check_device(const nn_device *device) {
    return device == &the_device ? NN_NO_ERROR : REFUSE(NN_BAD_DATA, "that is not a device of this library");
}

int check_devices(const nn_device *const *devices, uint32_t count) {
    if (!count)
        return REFUSE(NN_BAD_DATA, "the list of devices is empty");
    for (uint32_t i = 0; i < count; i++) {
        if (!devices[i])
            return REFUSE(NN_UNEXPECTED_NULL, "device %u of the list is NULL", i);
        NN_TRY(check_device(devices[i]));
    }
    return count == 1 ? NN_NO_ERROR : REFUSE(NN_BAD_DATA, "a device is listed twice");
}

int ANeuralNetworks_getDeviceCount(uint32_t *count) {
    REQUIRE_POINTERS(count);
    *count = 1;
    return NN_NO_ERROR;
}

int ANeuralNetworks_getDevice(uint32_t index, nn_device **device) {
    REQUIRE_POINTERS(device);
    if (index)
        return REFUSE(NN_BAD_DATA, "there is no device %u", index);
    *device = (nn_device *)&the_device;
    return NN_NO_ERROR;
}

int ANeuralNetworksDevice_getName(const nn_device *device, const char **name) {
    REQUIRE_POINTERS(device && name);
    *name = the_device.name;
    return check_device(device);
}

int ANeuralNetworksDevice_getVersion(const nn_device *device, const char **version) {
    REQUIRE_POINTERS(device && version);
    *version = linnet_version();
    return check_device(device);
}

int ANeuralNetworksDevice_getType(const nn_device *device, int32_t *type) {
    REQUIRE_POINTERS(device && type);
    *type = NN_DEVICE_CPU;
    return check_device(device);
}

int ANeuralNetworksDevice_getFeatureLevel(const nn_device *device, int64_t *level) {
    REQUIRE_POINTERS(device && level);
    *level = NN_FEATURE_LEVEL;
    return check_device(device);
}

int ANeuralNetworksDevice_wait(const nn_device *device) {
    REQUIRE_POINTERS(device);
    return check_device(device);
}

int ANeuralNetworksModel_getSupportedOperationsForDevices(const nn_model *model, const nn_device *const *devices,
                                                          uint32_t count, bool *supported) {
    REQUIRE_POINTERS(model && devices && supported);
    if (model->state != MODEL_FINISHED)
        return REFUSE(NN_BAD_STATE, "the model is not finished");
    NN_TRY(check_devices(devices, count));
    for (size_t i = 0; i < model->operation_count; i++) {
        linnet_error error;
        linnet_status status = check_operation(model, i, CHECK_SHAPES_TOO, &error);
        if (status == LINNET_OUT_OF_MEMORY)
            return NO_MEMORY();
        if (status != LINNET_OK && is_logged(LINNET_LOG_WARNING))
            log_line(LINNET_LOG_WARNING, "unsupported: %s", error.message);
        supported[model->operations[i].number] = status == LINNET_OK;
    }
    return NN_NO_ERROR;
}
