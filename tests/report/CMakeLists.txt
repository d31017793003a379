add_executable(report_child child.c)
target_link_libraries(report_child PRIVATE vkattn_options)

add_executable(report_test process_test.cpp ${PROJECT_SOURCE_DIR}/src/cli/system/process.c)
target_link_libraries(report_test PRIVATE vkattn::internal GTest::gtest_main)
target_compile_definitions(report_test PRIVATE CHILD="$<TARGET_FILE:report_child>")
add_dependencies(report_test report_child)
add_test(NAME report COMMAND report_test --gtest_brief=1)
