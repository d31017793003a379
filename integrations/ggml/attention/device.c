#include "attention/device.h"

#include "base/sized.h"

#include <stdlib.h>
#include <string.h>

#define INSTANCE_FUNCTION(desc, name)                                                              \
    ((PFN_##name)(desc)->get_instance_proc_addr((desc)->instance, #name))

VkResult gg_submit_and_wait(void *user, VkCommandBuffer commands) {
    const vka_ggml *ggml = user;
    const VkFenceCreateInfo fence_info = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    const VkSubmitInfo submit = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                                 .commandBufferCount = commands ? 1 : 0,
                                 .pCommandBuffers = &commands};
    VkFence fence;
    VkResult result = ggml->CreateFence(ggml->device, &fence_info, NULL, &fence);
    if (result != VK_SUCCESS) return result;
    result = ggml->desc.submit(ggml->desc.user, &submit, fence);
    if (result == VK_SUCCESS) {
        result = ggml->WaitForFences(ggml->device, 1, &fence, VK_TRUE, UINT64_MAX);
    }
    ggml->DestroyFence(ggml->device, fence, NULL);
    return result;
}

static void log_for_context(void *user, vka_log_level level, const char *message) {
    vka__log(&((vka_ggml *)user)->logger, level, "%s", message);
}

static void give_up(const vka_ggml *ggml, const vka_error *error) {
    vka__log(&ggml->logger, VKA_LOG_WARNING, "attention stays with ggml on %s: %s",
             ggml->properties.deviceName[0] ? ggml->properties.deviceName : "this device",
             error->message);
}

static vka_status require_features(vka_ggml *ggml, VkDeviceCreateInfo *device_info,
                                   vka_error *error) {
    const vka_ggml_desc *desc = &ggml->desc;
    if (!desc->get_instance_proc_addr || !desc->instance || !desc->physical_device ||
        !desc->address_of || !desc->submit) {
        return vka__invalid(error, "null-argument", "of desc, only log and user may be NULL");
    }
    if (desc->flags & ~(uint32_t)VKA_GGML_TAKE_ALL) {
        return vka__invalid(error, "flag-unknown", "desc.flags has a bit that vkattn %s lacks",
                            vka_version());
    }
    INSTANCE_FUNCTION(desc, vkGetPhysicalDeviceProperties)(desc->physical_device,
                                                           &ggml->properties);
    INSTANCE_FUNCTION(desc, vkGetPhysicalDeviceMemoryProperties)(desc->physical_device,
                                                                 &ggml->memory);
    VKA_TRY(gg_files_locate(&ggml->files, &ggml->properties, error));
    const vka_requirements_desc wanted = {.struct_size = sizeof wanted,
                                          .api_version = desc->api_version,
                                          .get_instance_proc_addr = desc->get_instance_proc_addr,
                                          .instance = desc->instance,
                                          .physical_device = desc->physical_device,
                                          .path = ggml->files.path};
    VKA_TRY(vka_requirements_create(&wanted, &ggml->requirements, error));
    return vka_requirements_apply(ggml->requirements, device_info, error);
}

vka_ggml *vka_ggml_create(const vka_ggml_desc *desc, VkDeviceCreateInfo *device_info) {
    vka_ggml *ggml = desc ? calloc(1, sizeof *ggml) : NULL;
    if (!ggml) return NULL;
    vka__mutex_init(&ggml->lock);
    vka_error error;
    vka_status status = vka__struct_read(&ggml->desc, sizeof ggml->desc, desc, "desc", &error);
    ggml->logger = (vka__logger){ggml->desc.log, ggml->desc.user};
    if (status == VKA_OK) status = require_features(ggml, device_info, &error);
    if (status == VKA_OK) return ggml;
    give_up(ggml, &error);
    vka_ggml_destroy(ggml);
    return NULL;
}

/* Now and not at the end, since many programs leave without destroying their device. */
static void save_new_pipelines(vka_ggml *ggml) {
    vka_context_info info = {.struct_size = sizeof info};
    (void)vka_context_get_info(ggml->context, &info, NULL);
    if (info.pipelines_compiled == ggml->pipelines_saved) return;
    ggml->pipelines_saved = info.pipelines_compiled;
    vka__disk_cache_save(&ggml->files.cache);
}

void vka_ggml_start(vka_ggml *ggml, VkDevice device, const VkDeviceCreateInfo *device_info) {
    if (!ggml) return;
    const PFN_vkGetDeviceProcAddr get = INSTANCE_FUNCTION(&ggml->desc, vkGetDeviceProcAddr);
#define LOAD(name) ggml->name = (PFN_vk##name)get(device, "vk" #name);
    GG_DEVICE_FUNCTIONS(LOAD)
    ggml->device = device;
    gg_files_open_cache(ggml);

    const vka_context_desc desc = {.struct_size = sizeof desc,
                                   .api_version = ggml->desc.api_version,
                                   .get_instance_proc_addr = ggml->desc.get_instance_proc_addr,
                                   .instance = ggml->desc.instance,
                                   .physical_device = ggml->desc.physical_device,
                                   .device = device,
                                   .device_info = device_info,
                                   .pipeline_cache = ggml->files.cache.handle,
                                   .submit_and_wait = gg_submit_and_wait,
                                   .log = log_for_context,
                                   .user = ggml,
                                   .queue_family_index = ggml->desc.queue_family_index,
                                   .path = ggml->files.path,
                                   .verdict_folder =
                                       ggml->files.folder[0] ? ggml->files.folder : NULL};
    vka_error error;
    if (vka_context_create(&desc, &ggml->context, &error) != VKA_OK) {
        give_up(ggml, &error);
        return;
    }
    gg_files_read_profile(ggml);
    save_new_pipelines(ggml);

    vka_context_info info = {.struct_size = sizeof info};
    (void)vka_context_get_info(ggml->context, &info, NULL);
    ggml->compute_units = info.compute_units;
    vka__log(&ggml->logger, VKA_LOG_INFO,
             "%s takes the %s path, with %" PRIu32 " rows of a profile",
             ggml->properties.deviceName, vka_path_name((vka_path)info.path), info.profile_rows);
}

void vka_ggml_destroy(vka_ggml *ggml) {
    if (!ggml) return;
    for (gg_plan *kept = ggml->plans, *next; kept; kept = next) {
        next = kept->next;
        vka_plan_destroy(kept->plan);
        free(kept);
    }
    vka_context_destroy(ggml->context);
    vka__disk_cache_close(&ggml->files.cache);
    vka_requirements_destroy(ggml->requirements);
    vka__mutex_destroy(&ggml->lock);
    free(ggml);
}

static vka_status make_plan(vka_ggml *ggml, gg_plan *kept, vka_error *error) {
    const vka_problem *problem = &kept->problem;
    const vka_check_desc check = {.struct_size = sizeof check,
                                  .queue_family_index = ggml->desc.queue_family_index,
                                  .submit_and_wait = gg_submit_and_wait,
                                  .user = ggml,
                                  .always = ggml->files.checks_always};
    VKA_TRY(ggml->files.checks_never
                ? vka_plan_create(ggml->context, problem, &kept->plan, error)
                : vka_plan_create_checked(ggml->context, problem, &check, &kept->plan, error));
    save_new_pipelines(ggml);
    vka__log(&ggml->logger, VKA_LOG_INFO,
             "planned %" PRId64 "/%" PRId64 " heads of %" PRId64 ", for up to %" PRId64
             " x %" PRId64 " tokens; %" PRIu64 " pipelines so far",
             problem->q_heads, problem->kv_heads, problem->head_size, problem->max_q_len,
             problem->max_k_len, ggml->pipelines_saved);
    return VKA_OK;
}

/* Takes the problem's plan out of the list. vka_problem has no padding. */
static gg_plan *take_plan(vka_ggml *ggml, const vka_problem *problem) {
    for (gg_plan **link = &ggml->plans; *link; link = &(*link)->next) {
        gg_plan *kept = *link;
        /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison) */
        if (memcmp(&kept->problem, problem, sizeof *problem) != 0) continue;
        *link = kept->next;
        return kept;
    }
    return NULL;
}

const vka_plan *gg_plan_for(vka_ggml *ggml, const vka_problem *problem) {
    vka_error error;
    vka_status status = VKA_OK;
    vka__mutex_lock(&ggml->lock);
    gg_plan *kept = take_plan(ggml, problem);
    if (!kept) {
        kept = vka__allocate(NULL, 1, sizeof *kept, &error);
        if (kept) kept->problem = *problem;
        status = kept ? make_plan(ggml, kept, &error) : VKA_ERROR_OUT_OF_HOST_MEMORY;
    }
    if (kept) {
        kept->next = ggml->plans;
        ggml->plans = kept;
    }
    vka__mutex_unlock(&ggml->lock);
    if (status != VKA_OK) gg_warn_of_refusal(ggml, &error);
    return kept ? kept->plan : NULL;
}

void gg_warn_of_refusal(vka_ggml *ggml, const vka_error *refusal) {
    vka__mutex_lock(&ggml->lock);
    const bool is_new = strcmp(refusal->rule, ggml->last_refusal.rule) != 0;
    ggml->last_refusal = *refusal;
    vka__mutex_unlock(&ggml->lock);
    if (!is_new) return;
    vka__log(&ggml->logger, VKA_LOG_WARNING, "a kind of call stays with ggml: %s",
             refusal->message);
}
