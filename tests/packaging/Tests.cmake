# vka_packaging_tests(script name...): runs those tests of a script in this folder, on the archive
# named by `archive` if that is set, else on what the folder named by `build` installs.
function(vka_packaging_tests script)
    set(settings "CC=${CMAKE_C_COMPILER}" "CXX=${CMAKE_CXX_COMPILER}" "NM=${CMAKE_NM}"
        "OBJDUMP=${CMAKE_OBJDUMP}" "CMAKE_GENERATOR=${CMAKE_GENERATOR}"
        "CMAKE_TOOLCHAIN_FILE=${CMAKE_TOOLCHAIN_FILE}" "VKATTN_TOOLS_DIR=${VKATTN_TOOLS_DIR}"
        "EMULATOR=${CMAKE_CROSSCOMPILING_EMULATOR}" "VERSION=${PROJECT_VERSION}" "BUILD=${build}"
        "ARCHIVE=${archive}")
    foreach(name IN LISTS ARGN)
        add_test(NAME packaging.${name} COMMAND ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${script} ${name})
        set_tests_properties(packaging.${name} PROPERTIES LABELS packaging ENVIRONMENT "${settings}")
    endforeach()
endfunction()
