# The library's own probe and kernels, compiled over stand-ins for other GPUs' matrices.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(emulation_test ${sources})
target_link_libraries(emulation_test PRIVATE vkattn::conformance vkattn::internal)
vka_replace_matrix_modules(emulation_test shaders .)

function(add_emulation_test name filter)
    add_test(NAME emulation.${name}
             COMMAND emulation_test --gtest_brief=1 "--gtest_filter=${filter}")
    set_tests_properties(emulation.${name} PROPERTIES LABELS "emulation;${ARGN}" COST 30
                         TIMEOUT 1200 SKIP_RETURN_CODE 77)
endfunction()

# Compiling takes nearly all the time. So the quick tests give most of it to the layouts that real
# Radeons will use, and large tiles run only on those.
foreach(gpu rdna3_wave32 rdna4_wave32)
    add_emulation_test(${gpu} "${gpu}/Core.*")
    add_emulation_test(${gpu}_tiles "${gpu}/Tiles.*" slow)
endforeach()
foreach(gpu rdna3_wave64 rdna4_wave64 cdna nvidia)
    set(basics "${gpu}/Core.Forward:${gpu}/Core.Backward:${gpu}/Core.Decode")
    add_emulation_test(${gpu} "${basics}")
    add_emulation_test(${gpu}_variants "${gpu}/Core.*-${basics}" slow)
endforeach()
add_emulation_test(rdna2_tiles "rdna2/Tiles.HeadOf128:rdna2/Tiles.HeadOf80InBf16" slow)
add_emulation_test(step_down "StepDown.*:StandIns.*:Tables.*")
