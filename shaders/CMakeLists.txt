# A module for each kernel, back end and operand type. Everything else is a specialisation constant.

set(f16 MATRIX_TYPE=VKA_ABI_F16)
set(bf16 MATRIX_TYPE=VKA_ABI_BF16)

foreach(kernel forward backward bias_gradient)
    set(source SOURCE kernels/${kernel}.comp)
    vka_add_shader(NAME ${kernel}_portable ${source})
    foreach(type f16 bf16)
        set(typed ${source} DEFINES ${${type}})
        vka_add_shader(NAME ${kernel}_shared_${type} ${typed} THROUGH_SHARED)
        if(NOT kernel STREQUAL bias_gradient)
            vka_add_shader(NAME ${kernel}_rows_${type} ${typed})
            vka_add_shader(NAME ${kernel}_columns_${type} ${typed} HELD_AS_COLUMNS)
        endif()
    endforeach()
endforeach()

foreach(type f16 bf16)
    vka_add_shader(NAME probe_${type} SOURCE kernels/probe.comp DEFINES ${${type}})
endforeach()

foreach(kernel add_parts append clear combine magnitude sink_gradient statistics summarise)
    vka_add_shader(NAME ${kernel} SOURCE kernels/${kernel}.comp)
endforeach()
