# Fetches packages into one folder per user, which all checkouts share. Nothing here needs root or
# changes the system.
include_guard()

if(NOT VKATTN_TOOLS_DIR)
    if(DEFINED ENV{VKATTN_TOOLS_DIR})
        set(tools_dir "$ENV{VKATTN_TOOLS_DIR}")
    elseif(CMAKE_HOST_WIN32)
        set(tools_dir "$ENV{LOCALAPPDATA}/vkattn-tools")
    elseif(NOT "$ENV{XDG_CACHE_HOME}" STREQUAL "")
        set(tools_dir "$ENV{XDG_CACHE_HOME}/vkattn-tools")
    else()
        set(tools_dir "$ENV{HOME}/.cache/vkattn-tools")
    endif()
    cmake_path(CONVERT "${tools_dir}" TO_CMAKE_PATH_LIST tools_dir)
    set(VKATTN_TOOLS_DIR "${tools_dir}" CACHE PATH "Where fetched tools are kept")
endif()

# Sets `result` to the folder called `name`, after running the commands that follow to fill it,
# unless an earlier run filled it with the same `packages`. Without commands, or when they fail,
# a folder that is not yet filled gives an empty result.
function(vka_fetch_once result name packages)
    set(folder "${VKATTN_TOOLS_DIR}/${name}")
    set(${result} "" PARENT_SCOPE)
    if(NOT VKATTN_FETCH)
        return()
    endif()
    file(LOCK "${folder}.lock" GUARD FUNCTION)
    set(fetched "")
    if(EXISTS "${folder}/.fetched")
        file(READ "${folder}/.fetched" fetched)
    endif()
    if(NOT fetched STREQUAL packages)
        if(NOT ARGN)
            return()
        endif()
        list(JOIN packages ", " names)
        message(STATUS "Fetching ${names} into ${folder}")
        file(REMOVE_RECURSE "${folder}")
        execute_process(COMMAND ${ARGN} RESULT_VARIABLE failed OUTPUT_VARIABLE log
                        ERROR_VARIABLE log)
        if(failed)
            message(WARNING "Could not fetch ${names}:\n${log}")
            return()
        endif()
        file(WRITE "${folder}/.fetched" "${packages}")
    endif()
    set(${result} "${folder}" PARENT_SCOPE)
endfunction()

# vka_fetch_conda(result name package...): an environment of conda-forge's packages.
function(vka_fetch_conda result name)
    find_program(conda NAMES micromamba mamba conda HINTS ENV CONDA_PREFIX PATH_SUFFIXES condabin
                 NO_CACHE NO_CMAKE_FIND_ROOT_PATH)
    set(command "")
    if(conda)
        set(command "${conda}" create --yes --prefix "${VKATTN_TOOLS_DIR}/${name}"
                    --override-channels --channel conda-forge ${ARGN})
    endif()
    vka_fetch_once(prefix ${name} "${ARGN}" ${command})
    if(prefix AND CMAKE_HOST_WIN32)
        string(APPEND prefix /Library)
    endif()
    set(${result} "${prefix}" PARENT_SCOPE)
endfunction()

# vka_fetch_debian(result package [SOURCE]): the files of one package of this Debian or Ubuntu
# release, or those of its upstream source.
function(vka_fetch_debian result package)
    find_program(apt apt-get NO_CACHE NO_CMAKE_FIND_ROOT_PATH)
    set(tool unpack-debs)
    if(ARGN STREQUAL SOURCE)
        set(tool unpack-source)
    endif()
    set(command "")
    if(apt)
        set(command "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../tools/${tool}"
                    "${VKATTN_TOOLS_DIR}/${package}" ${package})
    endif()
    vka_fetch_once(root ${package} ${package} ${command})
    set(${result} "${root}" PARENT_SCOPE)
endfunction()

# Stops with what is missing and each way to get it.
function(vka_missing what)
    list(JOIN ARGN "\n  - " ways)
    message(FATAL_ERROR "vkattn needs ${what}. Do one of these, then run this again:\n  - ${ways}")
endfunction()

set(VKATTN_ADVICE_CONDA
    "put micromamba, mamba or conda on PATH (with VKATTN_FETCH on), and the build fetches it")
set(VKATTN_ADVICE_SDK "install the Vulkan SDK, 1.4.313 or later, and set VULKAN_SDK")
