# These pass if results are right, and wrong ones are caught. None judges a time.
add_test(NAME bench COMMAND linalgd_bench --quick --python no-such-python --only cpu)
set_tests_properties(bench PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive)

lad_check_suite(bench_residual SOURCES residual.c ../problem.c ../residual.c ../support.c ../contenders/openblas.c
                LIBRARIES lad_protocol PkgConfig::OPENBLAS OpenMP::OpenMP_C ${CMAKE_DL_LIBS})

if(NOT LINALGD_HAVE_CUDA)
    return()
endif()

target_sources(lad_simcuda PRIVATE simulated_calls.c)
add_library(linalgd_bench_cuda_sim MODULE ../cuda/contenders.c ../support.c)
lad_simulate_kernels(linalgd_bench_cuda_sim ../cuda/triangle.cu simulated_copy.cu)
target_link_options(linalgd_bench_cuda_sim PRIVATE LINKER:--no-undefined,--wrap=cudaMemcpyAsync)
target_link_libraries(linalgd_bench_cuda_sim PRIVATE lad_protocol)
set_target_properties(linalgd_bench_cuda_sim PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

set(simulated linalgd_bench --quick --cuda-module $<TARGET_FILE:linalgd_cuda_sim>
              --cuda-contenders $<TARGET_FILE:linalgd_bench_cuda_sim>)
add_test(NAME bench_simulated COMMAND ${simulated} --python no-such-python --only gpu --only routines --only devices)
set_tests_properties(bench_simulated PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive)

# NumPy stands in for PyTorch and CuPy: this tests the script's logic, and nothing of theirs.
set(stand_ins OMP_WAIT_POLICY=passive OPENBLAS_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE=1
              PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}/stand_ins)
add_test(NAME bench_peers COMMAND ${simulated} --python ${LINALGD_PYTHON} --only gpu.peers)
set_tests_properties(bench_peers PROPERTIES ENVIRONMENT "${stand_ins}"
    PASS_REGULAR_EXPRESSION "5 rows without a goal, 0 failed, 0 skipped\n")
add_test(NAME bench_wrong_peer COMMAND ${simulated} --python ${LINALGD_PYTHON} --only gpu.peers.first-result)
set_tests_properties(bench_wrong_peer PROPERTIES ENVIRONMENT "${stand_ins};STAND_IN_SCALE=1.001"
    PASS_REGULAR_EXPRESSION "torch: wrong result of cholesky.*1 failed")

# Xgetrs and getrfBatched answer wrongly: both rows fail, and the rows after each still run.
add_test(NAME bench_goes_on_after_failures
         COMMAND ${simulated} --only gpu.kept.solve --only gpu.kept.eigh --only routines.getrf --only routines.geqrf)
set_tests_properties(bench_goes_on_after_failures PROPERTIES
    ENVIRONMENT "OMP_WAIT_POLICY=passive;LADSIM_WRONG=cu*getr*[sd]"
    PASS_REGULAR_EXPRESSION "direct: wrong result of solve.*getrf.batched FAILED.*2 rows without a goal, 2 failed")
