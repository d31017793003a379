# A toolchain file: builds for x86-64 Linux against glibc 2.17, so that the result runs on any
# distribution since, whichever one builds it.

if(NOT VKATTN_MANYLINUX)
    execute_process(COMMAND ${CMAKE_CURRENT_LIST_DIR}/../tools/fetch manylinux
                    OUTPUT_VARIABLE VKATTN_MANYLINUX OUTPUT_STRIP_TRAILING_WHITESPACE
                    COMMAND_ERROR_IS_FATAL ANY)
endif()
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES VKATTN_MANYLINUX)

set(CMAKE_C_COMPILER ${VKATTN_MANYLINUX}/bin/x86_64-conda-linux-gnu-gcc)
# What _DEFAULT_SOURCE means to glibc from 2.19 on.
set(CMAKE_C_FLAGS_INIT "-D_BSD_SOURCE -D_SVID_SOURCE -D_POSIX_C_SOURCE=200809L")
set(CMAKE_SHARED_LINKER_FLAGS_INIT "-Wl,--version-script=\"${CMAKE_CURRENT_LIST_DIR}/exports.map\"")
