# A module for each kernel, back end and operand type. Everything else is a specialisation constant.
# This is the only list of them; cmake/Modules.cmake derives the rest.

vka_back_end(portable)
vka_back_end(pairs TYPES f16 DEFINES IN_PAIRS)
vka_back_end(shared TYPES f16 bf16 DEFINES THROUGH_SHARED)
vka_back_end(rows TYPES f16 bf16)
vka_back_end(columns TYPES f16 bf16 DEFINES HELD_AS_COLUMNS)

vka_kernel(forward portable pairs shared rows columns)
vka_kernel(backward_q portable pairs shared rows columns)
vka_kernel(backward_kv portable pairs shared rows columns)
vka_kernel(bias_gradient portable shared)
vka_kernel(probe rows)

vka_kernel(add_splits)
vka_kernel(append)
vka_kernel(bound_scores)
vka_kernel(clear)
vka_kernel(combine)
vka_kernel(order_tiles)
vka_kernel(sink_gradient)
vka_kernel(statistics)
vka_kernel(summarise)
vka_kernel(summarise_blocks)
