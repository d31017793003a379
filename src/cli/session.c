#include "cli/session.h"

#include "base/arithmetic.h"
#include "cli/system/console.h"
#include "runtime/settings.h"

#include <errno.h>
#include <string.h>

static void log_message(void *user, vka_log_level level, const char *message) {
    cli_session *session = user;
    if (strstr(message, "validation: ") == message) session->validation_messages++;
    if (level != VKA_LOG_WARNING && !session->options->verbose) return;
    cli_clear_progress();
    fprintf(stderr, "%s: %s\n", level == VKA_LOG_WARNING ? "warning" : "note", message);
}

static void destroy_spares(cli_session *session) {
    while (session->spare_count > 0) {
        vka_context_destroy(session->spares[--session->spare_count]);
    }
}

static vka_status create_contexts(void *user, const vka_context_desc *desc, vka_context **context,
                                  vka_error *error) {
    cli_session *session = user;
    const size_t count = session->purpose == CLI_TO_TUNE ? session->jobs : 0;
    vka_context_desc quiet = *desc;
    quiet.log = NULL;
    vka_status status = VKA_OK;
    while (status == VKA_OK && session->spare_count < count) {
        status = vka_context_create(&quiet, &session->spares[session->spare_count], error);
        if (status == VKA_OK) session->spare_count++;
    }
    if (status == VKA_OK) status = vka_context_create(desc, context, error);
    if (status == VKA_OK) {
        session->own_context = *context;
    } else {
        destroy_spares(session);
    }
    return status;
}

static vka_status use_profile(const cli_session *session, const char *path, vka_error *error) {
    size_t size;
    char *text = vka__read_file(NULL, path, VKA__MAX_PROFILE_FILE_SIZE, &size);
    vka_error cause;
    const vka_status status =
        text && size > 0
            ? vka_runtime_set_profile(session->runtime, text, size, &cause)
            : vka__invalid(&cause, "profile-file", "%s", text ? "it is empty" : strerror(errno));
    vka__free(NULL, text);
    if (status == VKA_OK) return VKA_OK;
    return vka__fail(error, status, cause.rule, "cannot use the profile %s: %s", path,
                     cause.message);
}

vka_status cli_session_open(cli_session *session, const cli_options *options, cli_purpose purpose,
                            vka_error *error) {
    const int64_t jobs = options->jobs ? options->jobs : (int64_t)vka__core_count();
    *session = (cli_session){.options = options,
                             .purpose = purpose,
                             .jobs = (size_t)vka__min(jobs, VKA__MAX_THREADS),
                             .device = {.struct_size = sizeof session->device},
                             .context = {.struct_size = sizeof session->context}};
    /* Candidates would swamp the pipeline cache on disk. */
    uint32_t flags =
        purpose == CLI_TO_TUNE ? VKA_RUNTIME_NO_PIPELINE_CACHE | VKA_RUNTIME_NO_PROFILE : 0;
    if (options->validate) flags |= VKA_RUNTIME_VALIDATE;
    if (options->no_profile || options->profile) flags |= VKA_RUNTIME_NO_PROFILE;
    const vka_runtime_desc desc = {.struct_size = sizeof desc,
                                   .path = options->path,
                                   .options = options->bf16_on_f16 ? VKA_OPTION_BF16_ON_F16 : 0,
                                   .flags = flags,
                                   .device = options->device,
                                   .log = log_message,
                                   .user = session};

    const vka__runtime_hooks hooks = {.create_context = create_contexts, .user = session};
    VKA_TRY(vka__runtime_create(&desc, &hooks, &session->runtime, error));
    if (options->profile) VKA_TRY(use_profile(session, options->profile, error));
    return vka_runtime_get_info(session->runtime, &session->device, &session->context, error);
}

vka_status cli_session_close(cli_session *session, vka_status status, vka_error *error) {
    destroy_spares(session);
    for (size_t i = 0; i < session->plan_count; i++) vka_plan_destroy(session->plans[i]);
    vka__free(NULL, session->plans);
    vka_runtime_destroy(session->runtime);
    if (status != VKA_OK || session->validation_messages == 0) return status;
    return vka__fail(error, VKA_ERROR_DRIVER, "validation",
                     "the validation layer reported %d problems", session->validation_messages);
}

void cli_session_introduce(const cli_session *session, FILE *stream) {
    const vka_context_info *context = &session->context;
    fprintf(stream, "vkattn %s\ndevice: %s\ndriver: %s\npath:   %s (%s)\n", vka_version(),
            session->device.name, session->device.driver, vka_path_name((vka_path)context->path),
            context->reason);
    if (context->profile_rows > 0) {
        fprintf(stream, "tuning: %" PRIu32 " rows from a profile\n", context->profile_rows);
    }
    fprintf(stream, "\n");
    fflush(stream);
}
