# Finds the Vulkan and SPIR-V headers and volk. They are copied into the build tree, because the folders that
# they come from hold other headers too, which would shadow the system's or a cross compiler's.

set(staged ${PROJECT_BINARY_DIR}/third_party)

# ---- vkattn_vulkan_headers ----

function(vka_check_vulkan_headers usable folder)
    file(STRINGS "${folder}/vulkan/vulkan_core.h" found REGEX "#define VK_KHR_shader_bfloat16 ")
    if(NOT found)
        set(${usable} FALSE PARENT_SCOPE)
    endif()
endfunction()

macro(vka_find_vulkan_headers)
    find_path(VKATTN_VULKAN_INCLUDE_DIR vulkan/vulkan_core.h HINTS ${ARGN} PATHS /usr
              PATH_SUFFIXES include Include VALIDATOR vka_check_vulkan_headers
              NO_CMAKE_FIND_ROOT_PATH)
endmacro()

vka_find_vulkan_headers(ENV VULKAN_SDK)
if(NOT VKATTN_VULKAN_INCLUDE_DIR)
    vka_fetch_conda(prefix vulkan-headers "libvulkan-headers>=1.4.313")
    vka_find_vulkan_headers(${prefix})
endif()
if(NOT VKATTN_VULKAN_INCLUDE_DIR)
    vka_missing("Vulkan headers that know VK_KHR_shader_bfloat16" "${VKATTN_ADVICE_CONDA}"
                "${VKATTN_ADVICE_SDK}" "set VKATTN_VULKAN_INCLUDE_DIR to a folder that has them")
endif()
file(COPY "${VKATTN_VULKAN_INCLUDE_DIR}/vulkan" "${VKATTN_VULKAN_INCLUDE_DIR}/vk_video"
     DESTINATION ${staged}/vulkan NO_SOURCE_PERMISSIONS FILES_MATCHING PATTERN "*.h")

add_library(vkattn_vulkan_headers INTERFACE)
target_include_directories(vkattn_vulkan_headers SYSTEM INTERFACE ${staged}/vulkan)

# ---- vkattn_spirv_headers: <spirv.h> ----

function(vka_check_spirv_headers usable folder)
    file(STRINGS "${folder}/spirv.h" found REGEX "SpvOpCooperativeMatrixMulAddKHR =")
    if(NOT found)
        set(${usable} FALSE PARENT_SCOPE)
    endif()
endfunction()

macro(vka_find_spirv_headers)
    find_path(VKATTN_SPIRV_INCLUDE_DIR spirv.h HINTS ${ARGN} PATHS /usr
              PATH_SUFFIXES include/spirv/unified1 Include/spirv/unified1 Include/spirv-headers
              VALIDATOR vka_check_spirv_headers NO_CMAKE_FIND_ROOT_PATH)
endmacro()

vka_find_spirv_headers(ENV VULKAN_SDK)
if(NOT VKATTN_SPIRV_INCLUDE_DIR)
    vka_fetch_conda(prefix spirv-headers "spirv-headers>=1.4.313")
    vka_find_spirv_headers(${prefix})
endif()
if(NOT VKATTN_SPIRV_INCLUDE_DIR)
    vka_missing("SPIRV-Headers that know cooperative matrices" "${VKATTN_ADVICE_CONDA}"
                "${VKATTN_ADVICE_SDK}" "set VKATTN_SPIRV_INCLUDE_DIR to the folder of spirv.h")
endif()
file(COPY "${VKATTN_SPIRV_INCLUDE_DIR}/spirv.h" DESTINATION ${staged}/spirv NO_SOURCE_PERMISSIONS)

add_library(vkattn_spirv_headers INTERFACE)
target_include_directories(vkattn_spirv_headers SYSTEM INTERFACE ${staged}/spirv)

# ---- vkattn_volk_headers: <volk.h> and <volk.c> as they come ----

macro(vka_find_volk)
    find_path(VKATTN_VOLK_DIR volk.c HINTS ${ARGN} PATHS /usr
              PATH_SUFFIXES include include/volk Include/volk Include/Volk NO_CMAKE_FIND_ROOT_PATH)
endmacro()

vka_find_volk(ENV VULKAN_SDK)
if(NOT VKATTN_VOLK_DIR)
    # conda-forge's package called volk is an unrelated library.
    vka_fetch_debian(root libvulkan-volk-dev)
    vka_find_volk(${root}/usr)
endif()
if(NOT VKATTN_VOLK_DIR)
    vka_missing("volk, the Vulkan function loader"
                "install your system's package (libvulkan-volk-dev on Debian and Ubuntu)"
                "${VKATTN_ADVICE_SDK}, with its volk component"
                "set VKATTN_VOLK_DIR to a folder that holds volk.h and volk.c")
endif()
file(COPY "${VKATTN_VOLK_DIR}/volk.h" "${VKATTN_VOLK_DIR}/volk.c" DESTINATION ${staged}/volk
     NO_SOURCE_PERMISSIONS)

add_library(vkattn_volk_headers INTERFACE)
target_include_directories(vkattn_volk_headers SYSTEM INTERFACE ${staged}/volk)
target_link_libraries(vkattn_volk_headers INTERFACE vkattn_vulkan_headers ${CMAKE_DL_LIBS})

# ---- <vka_volk.h>: the library's private copy ----

file(READ ${staged}/volk/volk.h header)

# Binaries contain volk, so its licence is installed with them.
string(REGEX MATCH "Copyright \\(c\\) [^/]*and/or[^/]*SOFTWARE\\." notice "${header}")
string(REGEX REPLACE "\n \\* ?" "\n" notice "${notice}")
set(VKATTN_VOLK_LICENSE ${staged}/volk/LICENSE.volk)
file(CONFIGURE OUTPUT ${VKATTN_VOLK_LICENSE} CONTENT "@notice@\n" @ONLY)

# volk defines a global for each Vulkan function. Renaming them all lets an application link the
# static library beside its own volk, or beside the Vulkan loader.
string(REGEX MATCHALL "extern PFN_vk[A-Za-z0-9]+|[ *]volk[A-Z][A-Za-z0-9]*\\(" names "${header}")
list(TRANSFORM names REPLACE "^.*(PFN_|[ *])([A-Za-z0-9]+)\\(?$" "#define \\2 vka__\\2")
list(REMOVE_DUPLICATES names)
list(JOIN names "\n" renames)
file(CONFIGURE OUTPUT ${staged}/volk/vka_volk.h
     CONTENT "#pragma once\n@renames@\n#include \"volk.h\"\n" @ONLY)
set(VKATTN_VOLK_SOURCE ${staged}/volk/vka_volk.c)
file(CONFIGURE OUTPUT ${VKATTN_VOLK_SOURCE}
     CONTENT "#include \"vka_volk.h\"\n#include \"volk.c\"\n")
