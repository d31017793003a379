# The words of shaders/CMakeLists.txt. The library's SPIR-V, its table of modules, the vka__shader
# enumeration and the emulation's modules all derive from that one list.

set(VKATTN_GENERATED_DIR ${PROJECT_BINARY_DIR}/generated)

# vka_back_end(name [TYPES f16 bf16] [DEFINES A B=1...]): one vka__back_end. With TYPES, it has a
# module for each type of matrix operand.
function(vka_back_end name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "TYPES;DEFINES")
    set(vka_types_of_${name} ${arg_TYPES} PARENT_SCOPE)
    set(vka_defines_of_${name} ${arg_DEFINES} PARENT_SCOPE)
endfunction()

function(vka_list_module name folder pack kernel back_end type)
    set(source ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/${kernel}.comp)
    set(defines ${vka_defines_of_${back_end}})
    string(TOUPPER "${kernel}, ${back_end}" key)
    string(COMPARE EQUAL "${type}" bf16 is_bf16)
    if(type)
        string(TOUPPER MATRIX_TYPE=VKA_ABI_${type} matrix_type)
        list(APPEND defines ${matrix_type})
        set_property(GLOBAL APPEND PROPERTY vka_matrix_modules ${name})
        set_property(GLOBAL PROPERTY vka_module_${name} SOURCE ${source} DEFINES ${defines})
    endif()
    set_property(GLOBAL APPEND PROPERTY VKA_MODULES "X(${name}, ${key}, ${is_bf16})")
    vka_add_shader(NAME ${name} SOURCE ${source} DEFINES ${defines} PACK ${pack})
endfunction()

# vka_small_kernel(name [back_end...]): kernels/small/<name>.comp, as VKA_SHADER_<NAME>, in the pack
# `small`. It has no specialisation constants, and a module for `portable` and each other back end.
function(vka_small_kernel kernel)
    string(TOUPPER ${kernel} upper)
    set_property(GLOBAL APPEND PROPERTY VKA_SMALL_SHADERS "X(${upper})")
    vka_list_module(${kernel} kernels/small small ${kernel} portable "")
    foreach(back_end IN LISTS ARGN)
        vka_list_module(${kernel}_${back_end} kernels/small small ${kernel} ${back_end} "")
    endforeach()
endfunction()

# vka_kernel(name back_end...): kernels/<name>.comp, likewise, in a pack of its own.
function(vka_kernel kernel)
    string(TOUPPER ${kernel} upper)
    set_property(GLOBAL APPEND PROPERTY VKA_TILED_SHADERS "X(${upper})")
    foreach(back_end IN LISTS ARGN)
        set(name ${kernel})
        if(ARGC GREATER 2)
            string(APPEND name _${back_end})
        endif()
        if(NOT vka_types_of_${back_end})
            vka_list_module(${name} kernels ${kernel} ${kernel} ${back_end} "")
        endif()
        foreach(type IN LISTS vka_types_of_${back_end})
            vka_list_module(${name}_${type} kernels ${kernel} ${kernel} ${back_end} ${type})
        endforeach()
    endforeach()
    vka_add_pack(${kernel})
endfunction()

# <vka_modules.h>: VKA_SMALL_SHADERS and VKA_TILED_SHADERS as X(SHADER), and VKA_MODULES as
# X(name, SHADER, BACK_END, is_bf16).
function(vka_write_module_header)
    set(text "/* Made from shaders/CMakeLists.txt. */\n#pragma once\n")
    foreach(list VKA_SMALL_SHADERS VKA_TILED_SHADERS VKA_MODULES)
        get_property(rows GLOBAL PROPERTY ${list})
        list(JOIN rows " " rows)
        string(APPEND text "#define ${list}(X) ${rows}\n")
    endforeach()
    file(CONFIGURE OUTPUT ${VKATTN_GENERATED_DIR}/vka_modules.h CONTENT "@text@" @ONLY)
endfunction()

# vka_replace_matrix_modules(target folder...): gives an executable its own build of every module
# that uses matrices, with those folders searched for includes first.
function(vka_replace_matrix_modules target)
    get_property(names GLOBAL PROPERTY vka_matrix_modules)
    foreach(name IN LISTS names)
        get_property(arguments GLOBAL PROPERTY vka_module_${name})
        vka_add_shader(NAME ${name} TARGET ${target} INCLUDES ${ARGN} ${arguments})
    endforeach()
endfunction()
