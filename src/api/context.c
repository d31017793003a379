#include "api/context.h"

#include "api/trust.h"
#include "base/sized.h"
#include "select/tuning/profile.h"
#include "vk/features.h"
#include "vk/query.h"

static vka_status open_context(vka_context *context, const vka_context_desc *desc,
                               vka_error *error) {
    vka__adapter *adapter = &context->device.adapter;
    const vka__adapter_desc where = {desc->api_version, desc->get_instance_proc_addr,
                                     desc->instance, desc->physical_device, desc->allocator};
    VKA_TRY(vka__adapter_open(adapter, &where, error));
    VKA_TRY(vka__require(desc->device_info, "desc.device_info", error));

    vka__abilities abilities;
    VKA_TRY(vka__query_abilities(adapter, &abilities, error));
    abilities.features &= vka__features_enabled(desc->device_info, adapter->api_version);
    VKA_TRY(vka__target_choose(&abilities, desc->path, desc->options, &context->target, error));
    VKA_TRY(vka__device_open(&context->device, desc->device, desc->debug_labels != 0, error));
    VKA_TRY(vka__pipelines_open(&context->pipelines, &context->device, desc->pipeline_cache,
                                abilities.float_controls, error));
    context->logger = (vka__logger){desc->log, desc->user};
    context->is_path_forced = desc->path != VKA_PATH_AUTO;
    context->last_form = VKA_FORM_PORTABLE;
    VKA_TRY(vka__verdicts_open(&context->verdicts, &adapter->allocator, &abilities,
                               desc->verdict_folder, error));
    return vka__establish_trust(context, desc, error);
}

vka_status vka_context_create(const vka_context_desc *desc, vka_context **context,
                              vka_error *error) {
    VKA_TRY(vka__require((const void *)context, "context", error));
    *context = NULL;
    vka_context_desc ours;
    VKA_TRY(vka__struct_read(&ours, sizeof ours, desc, "desc", error));
    void *memory;
    VKA_TRY(vka__allocate_owner(ours.allocator, sizeof **context, &memory, error));
    vka_context *created = memory;
    vka__mutex_init(&created->profile_mutex);

    const vka_status status = open_context(created, &ours, error);
    if (status == VKA_OK) {
        *context = created;
    } else {
        vka_context_destroy(created);
    }
    return status;
}

void vka_context_destroy(vka_context *context) {
    if (!context) return;
    vka__pipelines_close(&context->pipelines);
    vka__verdicts_close(&context->verdicts);
    vka__mutex_destroy(&context->profile_mutex);
    vka__free(&context->device.adapter.allocator, context);
}

static void describe(vka_context *context, vka_context_info *info) {
    const vka__target *target = &context->target;
    const vka__abilities *abilities = &target->abilities;
    const bool has_matrices = target->f16.path != VKA_PATH_PORTABLE;
    const bool has_bf16 = target->bf16.path != VKA_PATH_PORTABLE;
    *info = (vka_context_info){.path = target->f16.path,
                               .bf16_path = has_bf16 ? target->bf16.path : target->f16.path,
                               .has_bf16_matrices = has_bf16,
                               .matrix_rows = has_matrices ? target->fragment_rows : 0,
                               .matrix_columns = has_matrices ? target->fragment : 0,
                               .subgroup_size = target->subgroup_size,
                               .shared_memory_size = abilities->shared_memory_size,
                               .compute_units = target->compute_units,
                               .pipelines_compiled = vka__pipelines_compiled(&context->pipelines)};
    vka__mutex_lock(&context->profile_mutex);
    info->profile_rows = (uint32_t)context->profile.count;
    vka__mutex_unlock(&context->profile_mutex);
    (void)snprintf(info->architecture, sizeof info->architecture, "%s",
                   vka__architecture_name(target->architecture));
    (void)snprintf(info->profile_identity, sizeof info->profile_identity,
                   "device %04" PRIx32 ":%04" PRIx32 " driver %" PRIu32 ":%08" PRIx32,
                   abilities->vendor_id, abilities->device_id, abilities->driver_id,
                   abilities->driver_version);
    (void)snprintf(info->reason, sizeof info->reason, "%s", target->reason);
}

vka_status vka_context_get_info(vka_context *context, vka_context_info *info, vka_error *error) {
    VKA_TRY(vka__require(context, "context", error));
    vka_context_info ours;
    describe(context, &ours);
    return vka__struct_write(info, &ours, sizeof ours, "info", error);
}

vka_status vka_context_set_profile(vka_context *context, const void *profile, size_t size,
                                   vka_error *error) {
    VKA_TRY(vka__require(context, "context", error));
    vka__profile parsed = {0};
    if (size != 0) {
        VKA_TRY(vka__require(profile, "profile", error));
        vka_context_info info;
        describe(context, &info);
        VKA_TRY(vka__profile_parse(profile, size, info.profile_identity, &parsed, error));
    }
    vka__mutex_lock(&context->profile_mutex);
    context->profile = parsed;
    vka__mutex_unlock(&context->profile_mutex);
    return VKA_OK;
}
