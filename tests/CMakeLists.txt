# lad_check_suite(NAME SOURCES ... LIBRARIES ...): a Check program that ctest runs. Its sources define
# `Suite *test_suite(void)`, and support/check_main.c is its main.
function(lad_check_suite name)
    cmake_parse_arguments(PARSE_ARGV 1 suite "" "" "SOURCES;LIBRARIES")
    add_executable(test_${name} ${suite_SOURCES})
    target_link_libraries(test_${name} PRIVATE lad_check_main ${suite_LIBRARIES})
    add_test(NAME ${name} COMMAND test_${name})
endfunction()

include(${PROJECT_SOURCE_DIR}/scripts/cmake/Pytest.cmake)

add_subdirectory(support)
if(LINALGD_HAVE_CUDA)
    add_subdirectory(sim)
endif()
add_subdirectory(unit)
add_subdirectory(ops)
add_subdirectory(backends)
add_subdirectory(client)
add_subdirectory(conformance)
add_subdirectory(saved)
add_subdirectory(e2e)
add_subdirectory(cli)
add_subdirectory(promises)
