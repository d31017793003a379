/* What `vkattn ggml` and the layer share: a block of memory, named by a variable. The launcher can
 * thus count for a program that is killed, and for all of its child processes. */
#ifndef VKA_GGML_LAUNCH_H
#define VKA_GGML_LAUNCH_H

#include "tally.h"

#define GG_LAYER_NAME "VK_LAYER_VKATTN_ggml"
#define GG_LAUNCH_VARIABLE "VKATTN_GGML_LAUNCH"

enum { GG_LAUNCH_NAME_SIZE = 64 };

typedef struct gg_launch {
    /* From the launcher. */
    uint32_t flags; /* vka_ggml_flag bits */
    uint32_t verbose;
    double submit_limit; /* Operations. 0: what suits the device. */

    /* From the layer. */
    gg_tally tally;
    int64_t instances; /* That ggml made. */
    int64_t graphs;
    int64_t warnings;
} gg_launch;

/* A zeroed block that lasts as long as this process. NULL on failure. */
gg_launch *gg_launch_create(char name[GG_LAUNCH_NAME_SIZE]);

/* NULL if there is no such block. */
gg_launch *gg_launch_open(const char *name);

#endif
