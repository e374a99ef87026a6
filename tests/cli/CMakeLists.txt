lad_pytest(cli ${CMAKE_CURRENT_SOURCE_DIR})

add_executable(tls_traffic tls_traffic.c)
target_link_libraries(tls_traffic PRIVATE linalgd_shared)
set_target_properties(tls_traffic PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

lad_check_suite(percentiles SOURCES percentiles.c ${PROJECT_SOURCE_DIR}/client/cli/bench_tally.c LIBRARIES linalgd_static)
