/* vkattn ggml: runs a program under the layer of integrations/ggml, and reports on its calls. */
#include "cli/commands.h"

#include "base/arithmetic.h"
#include "cli/system/foreground.h"
#include "launch.h"
#include "runtime/settings.h"

#include <stdlib.h>
#include <string.h>
#include <vkattn/ggml.h>

#define MANIFEST "vkattn-ggml.json"

#ifdef _WIN32
#define LIST_SEPARATOR ";"
#else
#define LIST_SEPARATOR ":"
#endif

enum { MAX_MANIFEST_SIZE = 1 << 16 };

/* Beside this program in a wheel and on Windows, and else with the libraries. */
static vka_status find_manifest(char path[VKA__PATH_SIZE], vka_error *error) {
    static const char *const folders[] = {"", "../lib/", LIBRARY_FOLDER "/"};
    char own[VKA__PATH_SIZE];
    VKA_TRY(cli_own_path(own, error));
    strrchr(own, VKA__SEPARATOR[0])[1] = 0;
    if (strstr(own, LIST_SEPARATOR)) {
        return vka__invalid(
            error, "layer-path",
            "Vulkan loads no layer from a path with \"" LIST_SEPARATOR "\" in it, such as %s", own);
    }
    for (size_t i = 0; i < VKA_COUNT_OF(folders); i++) {
        size_t size;
        if (snprintf(path, VKA__PATH_SIZE, "%s%s" MANIFEST, own, folders[i]) >= VKA__PATH_SIZE) {
            continue;
        }
        char *text = vka__read_file(NULL, path, MAX_MANIFEST_SIZE, &size);
        const bool exists = text != NULL;
        vka__free(NULL, text);
        if (exists) return VKA_OK;
    }
    return vka__invalid(error, "layer-missing",
                        MANIFEST " is neither in %s nor in " LIBRARY_FOLDER " from there", own);
}

static vka_status set_variable(const char *name, const char *value, vka_error *error) {
    if (cli_set_variable(name, value)) return VKA_OK;
    return vka__invalid(error, "setting-length", "%s cannot be set", name);
}

static vka_status put_first(const char *name, const char *item, vka_error *error) {
    char rest[VKA__PATH_SIZE], list[2 * VKA__PATH_SIZE];
    VKA_TRY(vka__environment_text(name, rest, sizeof rest, error));
    (void)snprintf(list, sizeof list, "%s%s%s", item, rest[0] ? LIST_SEPARATOR : "", rest);
    return set_variable(name, list, error);
}

static vka_status set_up_layer(const cli_options *options, gg_launch **launch, vka_error *error) {
    /* A wrong variable is refused now, and not after the model has loaded. */
    vka__settings settings;
    VKA_TRY(vka__settings_read(NULL, &settings, error));

    char manifest[VKA__PATH_SIZE], own_layers[VKA__PATH_SIZE], name[GG_LAUNCH_NAME_SIZE];
    VKA_TRY(find_manifest(manifest, error));
    /* The loader ignores the second variable where the first is set. */
    VKA_TRY(vka__environment_text("VK_LAYER_PATH", own_layers, sizeof own_layers, error));
    VKA_TRY(put_first(own_layers[0] ? "VK_LAYER_PATH" : "VK_ADD_LAYER_PATH", manifest, error));
    VKA_TRY(put_first("VK_INSTANCE_LAYERS", GG_LAYER_NAME, error));

    *launch = gg_launch_create(name);
    if (!*launch) return vka__invalid(error, "process", "cannot share memory with the program");
    (*launch)->flags = options->all ? VKA_GGML_TAKE_ALL : 0;
    (*launch)->verbose = options->verbose;
    (*launch)->submit_limit = 1e6 * (double)options->submit_limit;
    return set_variable(GG_LAUNCH_VARIABLE, name, error);
}

static void print_line(void *user, vka_log_level level, const char *message) {
    (void)user, (void)level;
    fprintf(stderr, "vkattn: %s\n", message);
}

/* Why vkattn saw no attention at all. NULL if the layer has said so. */
static const char *reason_for_silence(const gg_launch *launch) {
    if (launch->instances == 0) {
        return "the program did not start ggml's Vulkan back end, or Vulkan did not load the layer";
    }
    if (launch->graphs > 0)
        return "no graph had flash attention, which the program may have to be told to use";
    return launch->warnings > 0 ? NULL : "no graph ran on a Vulkan back end from ggml's registry";
}

int cli_ggml(const cli_options *options) {
    gg_launch *launch = NULL;
    cli_end end = {EXIT_FAILURE};
    vka_error error;
    if (set_up_layer(options, &launch, &error) != VKA_OK ||
        cli_run_in_foreground(options->program, &end, &error) != VKA_OK) {
        fprintf(stderr, "vkattn ggml: %s\n", error.message);
        return end.status;
    }
    if (gg_report(&launch->tally, print_line, NULL) == 0 && reason_for_silence(launch)) {
        print_line(NULL, VKA_LOG_INFO, reason_for_silence(launch));
    }
    return cli_end_likewise(end);
}
