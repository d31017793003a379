# tests/packaging runs a whole report from each wheel. These need no device.
if(NOT TARGET vkattn_cli)
    return()
endif()

add_executable(report_child child.c)
target_link_libraries(report_child PRIVATE vkattn_options)

add_executable(report_test process_test.cpp text_test.cpp)
target_link_libraries(report_test PRIVATE vkattn_commands GTest::gtest_main)
target_compile_definitions(report_test PRIVATE CHILD="$<TARGET_FILE:report_child>")
add_dependencies(report_test report_child)
add_test(NAME report COMMAND report_test --gtest_brief=1)

if(CMAKE_SYSTEM_NAME STREQUAL Linux AND NOT VKATTN_SANITIZE)
    add_library(report_driver MODULE driver.c)
    target_link_libraries(report_driver PRIVATE vkattn_options)
    add_test(NAME report.faults COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/faults
             $<TARGET_FILE:vkattn_cli> $<TARGET_FILE:report_driver>)
endif()
