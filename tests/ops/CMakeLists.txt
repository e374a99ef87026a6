lad_check_suite(op_rules SOURCES rules.c job.c LIBRARIES lad_protocol)
lad_check_suite(op_calls SOURCES calls.c job.c LIBRARIES lad_ops)
if(TARGET linalgd_cuda_sim)
    lad_check_suite(gpu_workspaces SOURCES gpu_workspaces.c job.c LIBRARIES lad_ops ${CMAKE_DL_LIBS})
    target_compile_definitions(test_gpu_workspaces PRIVATE SIMULATED_MODULE="$<TARGET_FILE:linalgd_cuda_sim>")
    add_dependencies(test_gpu_workspaces linalgd_cuda_sim)
    lad_pytest(op_order ${CMAKE_CURRENT_SOURCE_DIR}/test_order.py)
endif()

add_executable(describe_ops describe.c)
target_link_libraries(describe_ops PRIVATE lad_protocol)
add_test(NAME op_tables COMMAND ${LINALGD_PYTHON} -B ${PROJECT_SOURCE_DIR}/scripts/generate-ops --check
         $<TARGET_FILE:describe_ops>)
