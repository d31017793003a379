# Each way to consume vkattn from its sources, tried outside the checkout. release/ tests the wheels
# and archives. A sanitised build is not what ships.
if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux OR NOT VKATTN_INSTALL OR VKATTN_SANITIZE)
    return()
endif()

include(Tests.cmake)
set(build ${PROJECT_BINARY_DIR})
set(archive "")
vka_packaging_tests(check headers find_package shared_object static_names add_subdirectory
                    fetch_content)
vka_packaging_tests(check-python git_url)
# These compile the library again.
set_property(TEST packaging.add_subdirectory packaging.fetch_content packaging.git_url
             APPEND PROPERTY LABELS slow)

# Never built: it gives clang-tidy the consumer's flags.
add_library(vkattn_consumer OBJECT EXCLUDE_FROM_ALL consumer/main.c)
target_link_libraries(vkattn_consumer PRIVATE vkattn::shared vkattn_options)
