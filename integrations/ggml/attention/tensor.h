/* What vkattn knows of ggml's tensors. layer/library.c checks it against the running ggml, and
 * vkattn/ggml.h against the headers of a source build. */
#ifndef VKA_GGML_ATTENTION_TENSOR_H
#define VKA_GGML_ATTENTION_TENSOR_H

#include <vkattn/attention.h>

enum { GG_SOURCES = 10, GG_PARAMETERS = 16 };

typedef union gg_parameter {
    uint32_t bits;
    float value;
} gg_parameter;

/* The start of a tensor. Its name follows, whose length differs between programs. */
typedef struct ggml_tensor {
    uint32_t type;
    void *buffer;
    int64_t sizes[4];  /* The innermost first. */
    size_t strides[4]; /* In bytes. */
    uint32_t op;
    gg_parameter parameters[GG_PARAMETERS];
    uint32_t flags;
    struct ggml_tensor *sources[GG_SOURCES];
    struct ggml_tensor *view_source;
    size_t view_offset;
    char *data;
} gg_tensor;

/* The sources and the parameters of FLASH_ATTN_EXT. */
enum { GG_Q, GG_K, GG_V, GG_MASK, GG_SINKS, GG_KNOWN_SOURCES };
enum { GG_SCALE, GG_MAX_BIAS, GG_SOFTCAP, GG_PRECISION, GG_SPARSE_HINT, GG_KNOWN_PARAMETERS };

/* Types keep their numbers, because model files hold them. */
enum { GG_F32 = 0, GG_F16 = 1, GG_TYPE_COUNT = 9 };

typedef struct gg_type {
    uint32_t number;
    const char *name;
    vka_type ours;
} gg_type;

extern const gg_type gg_types[GG_TYPE_COUNT];

#endif
