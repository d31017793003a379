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

# tests/radeon runs RDNA's real machine code. What it cannot give is AMD's Windows driver, which may
# ignore a request for wave32: that is rdna4_wave64.
foreach(gpu rdna4_wave64 cdna nvidia)
    set(basics "${gpu}/Core.Forward:${gpu}/Core.Backward:${gpu}/Core.Decode")
    add_emulation_test(${gpu} "${basics}")
    add_emulation_test(${gpu}_variants "${gpu}/Core.*-${basics}" slow)
endforeach()
add_emulation_test(step_down "StepDown.*:StandIns.*:Tables.*")
