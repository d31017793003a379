#include "cli/shapes.h"

#include "base/arithmetic.h"
#include "base/error.h"

#include <stdlib.h>
#include <string.h>

/* clang-format off */
const cli_shape cli_model_shapes[] = {
    /* name               B  Hq Hkv     Sq     Sk    D  causal decode */
    {"sd15-self",         2,  8,  8,  4096,  4096,  40, false, false},
    {"sdxl-self",         2, 10, 10,  4096,  4096,  64, false, false},
    {"sdxl-cross",        2, 20, 20,  1024,    77,  64, false, false},
    {"flux-1024",         1, 24, 24,  4608,  4608, 128, false, false},
    {"wan-480p",          1, 12, 12, 32760, 32760, 128, false, false},
    {"vae-1024",          1,  1,  1, 16384, 16384, 512, false, false},
    {"whisper-enc",       1, 20, 20,  1500,  1500,  64, false, false},
    {"gpt2-train",        8, 12, 12,  1024,  1024,  64, true,  false},
    {"llama3-4k",         1, 32,  8,  4096,  4096, 128, true,  false},
    {"gemma-4k",          1, 16,  8,  4096,  4096, 256, true,  false},
    {"llama3-decode-32k", 1, 32,  8,     1, 32768, 128, false, true},
    {"llama3-decode-b16", 16, 32, 8,     1,  4096, 128, false, true},
    {"llama3-draft-8",    1, 32,  8,     8, 32768, 128, true,  true},
    {"wan-cross",         1, 12, 12, 32760,   512, 128, false, false},
    {"vit-large",        32, 16, 16,   257,   257,  64, false, false},
    {"qwen-decode-8k",    2, 16,  2,     1,  8192, 128, false, true},
};
/* clang-format on */

static vka_status parse_sizes(const char *text, cli_shape *shape, vka_error *error) {
    int64_t causal = 0;
    const struct {
        const char *name;
        int64_t *value;
        int64_t least, most;
    } fields[] = {{"B", &shape->batch, 1, VKA_MAX_BATCH},
                  {"Hq", &shape->q_heads, 1, VKA_MAX_HEADS},
                  {"Hkv", &shape->kv_heads, 1, VKA_MAX_HEADS},
                  {"Sq", &shape->q_len, 1, VKA_MAX_LENGTH},
                  {"Sk", &shape->k_len, 1, VKA_MAX_LENGTH},
                  {"D", &shape->head_size, 1, VKA_MAX_HEAD_SIZE},
                  {"CAUSAL", &causal, 0, 1}};
    *shape = (cli_shape){0};
    const char *at = text;
    for (size_t i = 0; i < VKA_COUNT_OF(fields); i++) {
        char *rest;
        const int64_t value = *fields[i].value = strtoll(at, &rest, 10);
        if (rest == at || *rest != (i + 1 < VKA_COUNT_OF(fields) ? ',' : 0)) {
            return vka__invalid(error, "usage",
                                "the shape \"%s\" is neither a built-in name nor the seven whole "
                                "numbers B,Hq,Hkv,Sq,Sk,D,CAUSAL",
                                text);
        }
        if (value < fields[i].least || value > fields[i].most) {
            return vka__invalid(error, "usage",
                                "the shape %s has %s = %" PRId64 "; it must be from %" PRId64
                                " to %" PRId64,
                                text, fields[i].name, value, fields[i].least, fields[i].most);
        }
        /* With no commas, so that it is one field of a CSV row. */
        const size_t used = strlen(shape->name);
        snprintf(shape->name + used, sizeof shape->name - used, "%s%" PRId64, i ? "x" : "", value);
        at = rest + 1;
    }
    shape->causal = causal != 0;
    if (shape->q_heads % shape->kv_heads == 0) return VKA_OK;
    return vka__invalid(error, "usage", "the shape %s has Hkv = %" PRId64 "; it must divide Hq",
                        text, shape->kv_heads);
}

vka_status cli_parse_shape(const char *text, cli_shape *shape, vka_error *error) {
    for (size_t i = 0; i < CLI_MODEL_SHAPE_COUNT; i++) {
        if (strcmp(text, cli_model_shapes[i].name) != 0) continue;
        *shape = cli_model_shapes[i];
        return VKA_OK;
    }
    return parse_sizes(text, shape, error);
}
