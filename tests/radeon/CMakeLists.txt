# The simulated Radeon: tests of the simulator itself, and the library's tests run on it.
# Its driver is Debian's build for x86-64, and a sanitised program cannot start under its loader.
find_program(VKATTN_APT apt-get)
if(NOT VKATTN_APT OR NOT CMAKE_SYSTEM_NAME STREQUAL Linux OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64
   OR VKATTN_SANITIZE OR NOT TARGET vkattn_cli)
    return()
endif()

add_executable(radeon_run_shaders run_shaders.cpp)
target_link_libraries(radeon_run_shaders PRIVATE vkattn_volk_headers vkattn_options)

add_library(radeon_meddling_driver MODULE meddling_driver.cpp)
target_include_directories(radeon_meddling_driver PRIVATE ..)
target_link_libraries(radeon_meddling_driver PRIVATE vkattn_vulkan_headers vkattn_spirv_headers
                      vkattn_options ${CMAKE_DL_LIBS})
set(meddling_driver ${CMAKE_CURRENT_BINARY_DIR}/meddling_driver.json)
file(GENERATE OUTPUT ${meddling_driver} CONTENT [[{
    "file_format_version": "1.0.0",
    "ICD": {"library_path": "$<TARGET_FILE:radeon_meddling_driver>", "api_version": "1.4.0"}
}]])

set(radeon ${PROJECT_SOURCE_DIR}/tools/radeon/run)
set(python ${PROJECT_SOURCE_DIR}/tools/python)

# add_radeon_test(NAME LABELS COMMAND...)
function(add_radeon_test name labels)
    add_test(NAME radeon.${name} COMMAND ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set(settings PATH=path_list_prepend:$<TARGET_FILE_DIR:vkattn_cli>
        PYTHONPATH=path_list_prepend:${PROJECT_SOURCE_DIR}/python
        VKATTN_LIBRARY=set:$<TARGET_FILE:vkattn_shared> VKATTN_GLSLC=set:${VKATTN_GLSLC}
        RADEON_TEST_DRIVER=set:${meddling_driver} VKATTN_NO_PROFILE=set:1
        VKATTN_TEST_ALL_PATHS=set:1 VKATTN_DEVICE=unset:)
    set_tests_properties(radeon.${name} PROPERTIES LABELS "radeon;${labels}" COST 40
                         ENVIRONMENT_MODIFICATION "${settings}")
endfunction()

# add_conformance_run(NAME LABELS FILTER ARGUMENT...): the arguments are those of tools/radeon/run.
function(add_conformance_run name labels filter)
    add_radeon_test(${name} "${labels}" ${radeon} ${ARGN} $<TARGET_FILE:conformance_test>
                    --gtest_brief=1 "--gtest_filter=${filter}")
endfunction()

add_radeon_test(simulator slow ${python} -m pytest tests/radeon)
add_radeon_test(counts slow ${python} tools/radeon/count.py --check)

foreach(gpu navi21 navi31 navi33 strix1 gfx1201)
    add_radeon_test(${gpu}.check slow ${radeon} ${gpu} vkattn check)
endforeach()

# RADV's compiler takes nearly all the time, so what is not a Radeon's usual way gets few cases.
set(in_wave64 env VK_DRIVER_FILES=${meddling_driver} RADEON_TEST_MEDDLING=wave64)
set(basics "@/Core.Forward:@/Core.Backward:@/Core.Decode")
foreach(path matrix matrix_shared portable)
    string(REPLACE @ ${path} ${path}_basics "${basics}")
endforeach()
foreach(gpu navi31 gfx1201)
    add_conformance_run(${gpu}.core "" "matrix/Core.*" ${gpu})
    add_conformance_run(${gpu}.magnitudes slow "matrix/Magnitudes.*" ${gpu})
    add_conformance_run(${gpu}.apart slow "matrix/*ApartInWarps*" ${gpu})
    add_conformance_run(${gpu}.wave64 slow ${matrix_basics} ${gpu} ${in_wave64})
    add_conformance_run(${gpu}.overrides slow "matrix/GpuOverrides.*:-*Random*" ${gpu})
    add_conformance_run(${gpu}.plain_form slow ${matrix_basics} ${gpu} env VKATTN_FORM=plain)
endforeach()
# Under a validation layer too old to know it, the library leaves the product of fp16 pairs unused.
add_conformance_run(navi21.core slow
                    "portable/Core.*:portable/Magnitudes.*:portable/BlockMask.UnderATile*:portable/Programs.InBoth*" navi21
                    env VKATTN_TEST_NO_VALIDATION=1)
add_conformance_run(navi21.without_pair_product slow "portable/Slabs.GiveTheBits*" navi21)
add_conformance_run(navi21.int8 slow "portable/Int8.*" navi21)
add_conformance_run(gfx1201.int8 slow "matrix/Int8.*" gfx1201)
add_conformance_run(navi21.mesa_25 slow ${portable_basics} --mesa 25.0 navi21)
add_conformance_run(navi31.programs slow "matrix/Programs.InBoth*:matrix/Operations.*" navi31)
add_conformance_run(navi31.matrix_shared slow ${matrix_shared_basics} navi31)
add_conformance_run(navi31.mesa_25 slow ${matrix_basics} --mesa 25.0 navi31)

# The primitives on AMD's back ends.
set(tile_test $<TARGET_FILE:tile_test> --gtest_brief=1)
add_radeon_test(navi31.tile slow ${radeon} navi31 ${tile_test} --gtest_filter=matrix/*)
add_radeon_test(gfx1201.tile slow ${radeon} gfx1201 ${tile_test} --gtest_filter=matrix/*)
add_radeon_test(navi21.tile slow ${radeon} navi21 env VKATTN_TEST_NO_VALIDATION=1 ${tile_test}
                --gtest_filter=pairs/*)
