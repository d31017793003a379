/* The sizes of an attention, and those of the models that `bench` knows. */
#ifndef VKA_CLI_SHAPES_H
#define VKA_CLI_SHAPES_H

#include <stdbool.h>
#include <vkattn/attention.h>

typedef struct cli_shape {
    char name[80];
    int64_t batch, q_heads, kv_heads, q_len, k_len, head_size;
    bool causal;
    bool decode; /* Token generation, which has no use for a backward pass. */
} cli_shape;

enum { CLI_MODEL_SHAPE_COUNT = 16 };

extern const cli_shape cli_model_shapes[CLI_MODEL_SHAPE_COUNT];

/* From a model's name, or from "B,Hq,Hkv,Sq,Sk,D,CAUSAL". */
vka_status cli_parse_shape(const char *text, cli_shape *shape, vka_error *error);

#endif
