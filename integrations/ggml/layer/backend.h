/* vkattn in one of ggml's back ends. */
#ifndef VKA_GGML_LAYER_BACKEND_H
#define VKA_GGML_LAYER_BACKEND_H

#include "layer/graph.h"

/* First proves on the device that what is recorded for a marker reaches its node's memory. Succeeds
 * with NULL where the device cannot run vkattn, of which there has been a warning. */
vka_status gg_backend_create(const gg_library *library, void *handle, gg_backend **backend,
                             vka_error *error);
/* NULL is allowed. */
void gg_backend_destroy(gg_backend *backend);

/* Returns a ggml_status. */
int gg_compute_graph(gg_backend *backend, gg_graph *graph);

#endif
