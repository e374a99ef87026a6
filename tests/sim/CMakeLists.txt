# The simulated CUDA, and the CUDA backend built on it. Neither is installed, nor links a real CUDA library.

add_library(lad_cuda_headers INTERFACE)
target_include_directories(lad_cuda_headers SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS})

file(GLOB sources CONFIGURE_DEPENDS core/*.c runtime/*.c libraries/*.c)
add_library(lad_simcuda SHARED ${sources})
target_link_libraries(lad_simcuda PUBLIC lad_cuda_headers
                      PRIVATE PkgConfig::OPENBLAS OpenMP::OpenMP_C Threads::Threads m)
# It is never unloaded, since it handles faults and reports leaks at exit.
target_link_options(lad_simcuda PRIVATE
                    LINKER:--no-undefined,-z,nodelete,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_compile_options(lad_simcuda PRIVATE -O2 -fno-semantic-interposition)
set_target_properties(lad_simcuda PROPERTIES C_VISIBILITY_PRESET default
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# Compiles a target's kernels with the host's compiler.
function(lad_simulate_kernels target)
    target_sources(${target} PRIVATE ${ARGN})
    set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS
                                "-O1;-Wall;-Wextra;-Wno-unknown-pragmas;-fno-exceptions;-fno-rtti")
    target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/tests/sim/launch)
    target_link_libraries(${target} PRIVATE lad_simcuda)
    set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden)
endfunction()

file(GLOB host_code CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/backends/cuda/*.c)
file(GLOB kernels CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/backends/cuda/kernels/*.cu)
add_library(linalgd_cuda_sim MODULE ${host_code})
lad_simulate_kernels(linalgd_cuda_sim ${kernels})
target_link_libraries(linalgd_cuda_sim PRIVATE lad_protocol OpenMP::OpenMP_C)
target_link_options(linalgd_cuda_sim PRIVATE LINKER:--no-undefined)
set_target_properties(linalgd_cuda_sim PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_subdirectory(tests)
