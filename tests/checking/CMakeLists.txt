# Checking pipelines before their use, and stepping down from those that a driver gets wrong.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(checking_test ${sources} ../runtime/fixture.cpp)
target_link_libraries(checking_test PRIVATE vkattn::internal vkattn::test_support GTest::gtest_main)

set(compile_much "Variants.*:FaultyDriver.WrongOnEveryMatrixPath*")
add_test(NAME checking COMMAND checking_test --gtest_brief=1 --gtest_filter=-${compile_much})
add_test(NAME checking.slow COMMAND checking_test --gtest_brief=1 --gtest_filter=${compile_much})
set_tests_properties(checking.slow PROPERTIES LABELS slow)
