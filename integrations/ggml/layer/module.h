/* Finds ggml's functions in the running program. */
#ifndef VKA_GGML_LAYER_MODULE_H
#define VKA_GGML_LAYER_MODULE_H

typedef void (*gg_function)(void);

/* A function of the library that holds `address`, or of ggml's base library beneath it. NULL if
 * neither exports it. */
gg_function gg_find_function(const void *address, const char *name);

#endif
