/* Descriptions of memory by the inputs and outputs that it is to serve. */
#include "api/objects.h"

int ANeuralNetworksMemoryDesc_create(nn_memory_desc **desc) {
    REQUIRE_POINTERS(desc);
    *desc = malloc(sizeof **desc);
    if (!*desc)
        return NO_MEMORY();
    **desc = (nn_memory_desc){.references = 1};
    return NN_NO_ERROR;
}

void ANeuralNetworksMemoryDesc_free(nn_memory_desc *desc) {
    if (!desc || !release_was_last(&desc->references))
        return;
    for (size_t i = 0; i < desc->role_count; i++)
        ANeuralNetworksCompilation_free(desc->roles[i].compilation);
    free(desc->roles);
    free(desc);
}

static int expect_open(const nn_memory_desc *desc) {
    return desc->finished ? REFUSE(NN_BAD_STATE, "the memory description is already finished") : NN_NO_ERROR;
}

bool has_role(const nn_memory_desc *desc, role wanted) {
    for (size_t i = 0; i < desc->role_count; i++) {
        role r = desc->roles[i];
        if (r.compilation == wanted.compilation && r.is_output == wanted.is_output && r.position == wanted.position)
            return true;
    }
    return false;
}

static bool merge_into(operand_type *type, const shape *more) {
    return (is_tensor(type->code) || !more->rank) && merge_shapes(&type->shape, more);
}

static int add_role(nn_memory_desc *desc, role added, float frequency) {
    NN_TRY(expect_open(desc));
    NN_TRY(expect_finished_compilation(added.compilation));
    const nn_model *model = added.compilation->model;
    operand_list list = added.is_output ? model->outputs : model->inputs;
    const char *side = added.is_output ? "output" : "input";
    if (added.position >= list.count || has_role(desc, added))
        return REFUSE(NN_BAD_DATA, "%s %u does not exist, or is already a role", side, added.position);
    if (!(frequency > 0 && frequency <= 1))
        return REFUSE(NN_BAD_DATA, "a role's frequency must be in (0, 1], but is %g", frequency);
    operand_type type = operand_in(model, list, added.position)->type;
    if ((desc->role_count && !same_elements(&type, &desc->type)) || !merge_into(&type, &desc->type.shape))
        return REFUSE(NN_BAD_DATA, "%s %u differs in type or shape from the memory description", side, added.position);
    role *roles = grown(desc->roles, desc->role_count, sizeof *roles);
    if (!roles)
        return NO_MEMORY();
    retain(&added.compilation->references);
    desc->roles = roles;
    desc->roles[desc->role_count++] = added;
    desc->type = type;
    return NN_NO_ERROR;
}

int ANeuralNetworksMemoryDesc_addInputRole(nn_memory_desc *desc, const nn_compilation *compilation, uint32_t position,
                                           float frequency) {
    REQUIRE_POINTERS(desc && compilation);
    return add_role(desc, (role){(nn_compilation *)compilation, false, position}, frequency);
}

int ANeuralNetworksMemoryDesc_addOutputRole(nn_memory_desc *desc, const nn_compilation *compilation, uint32_t position,
                                            float frequency) {
    REQUIRE_POINTERS(desc && compilation);
    return add_role(desc, (role){(nn_compilation *)compilation, true, position}, frequency);
}

int ANeuralNetworksMemoryDesc_setDimensions(nn_memory_desc *desc, uint32_t rank, const uint32_t *dims) {
    REQUIRE_POINTERS(desc);
    shape given;
    NN_TRY(read_shape(rank, dims, &given));
    NN_TRY(expect_open(desc));
    if (!(desc->role_count ? merge_into(&desc->type, &given) : merge_shapes(&desc->type.shape, &given)))
        return REFUSE(NN_BAD_DATA, "the dimensions %s contradict the memory description", text_of_shape(&given).text);
    return NN_NO_ERROR;
}

int ANeuralNetworksMemoryDesc_finish(nn_memory_desc *desc) {
    REQUIRE_POINTERS(desc);
    NN_TRY(expect_open(desc));
    if (!desc->role_count)
        return REFUSE(NN_BAD_DATA, "the memory description has no role");
    desc->finished = true;
    return NN_NO_ERROR;
}
