if(NOT CMAKE_CUDA_COMPILER)
    set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
endif()
include(${PROJECT_SOURCE_DIR}/scripts/cmake/GpuArchitectures.cmake)
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES ${own_architectures} CACHE STRING "GPU architectures to build the kernels for")
endif()
set(LINALGD_PACKAGE_ARCHITECTURES ${usual_architectures} CACHE STRING "The same, for the packages and the bundle")
enable_language(CUDA)

file(GLOB sources CONFIGURE_DEPENDS *.c kernels/*.cu)
# The toolkit's libraries are often outside the loader's cache: where they are here, or in their usual place.
set(toolkit_folders ${CUDAToolkit_LIBRARY_DIR} /usr/local/cuda/lib64)

# lad_cuda_module(TARGET FOLDER [EXCLUDE_FROM_ALL]): builds FOLDER/linalgd_cuda.so.
function(lad_cuda_module target folder)
    add_library(${target} MODULE ${ARGN} ${sources})
    target_include_directories(${target} PRIVATE launch)
    target_link_libraries(${target} PRIVATE lad_protocol OpenMP::OpenMP_C CUDA::cudart CUDA::cublas CUDA::cusolver)
    # nvcc's launch stubs need a few functions of the C++ runtime, which is not worth a dependency.
    target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc
        LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:--as-needed)
    set_target_properties(${target} PROPERTIES
        PREFIX ""
        OUTPUT_NAME linalgd_cuda
        LIBRARY_OUTPUT_DIRECTORY ${folder}
        LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map
        CUDA_STANDARD 17
        CUDA_STANDARD_REQUIRED ON
        CUDA_RUNTIME_LIBRARY None # CUDA::cudart is the one copy, so kernels and host code see one last error
        BUILD_WITH_INSTALL_RPATH ON
        INSTALL_RPATH "${toolkit_folders}")
    lad_product(${target})
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-Wno-deprecated-gpu-targets>")
    if(LINALGD_WERROR)
        target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:--Werror=all-warnings>")
    endif()
endfunction()

lad_cuda_module(linalgd_cuda ${PROJECT_BINARY_DIR}/${LINALGD_MODULE_DIR})
install(TARGETS linalgd_cuda LIBRARY DESTINATION ${LINALGD_MODULE_DIR} COMPONENT cuda)

# The module for other machines takes several times as long to compile, so it is built when it is packed.
lad_cuda_module(linalgd_cuda_portable ${PROJECT_BINARY_DIR}/portable EXCLUDE_FROM_ALL)
set_target_properties(linalgd_cuda_portable PROPERTIES CUDA_ARCHITECTURES "${LINALGD_PACKAGE_ARCHITECTURES}")
cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND \"${CMAKE_COMMAND}\"
    --build \"${PROJECT_BINARY_DIR}\" --parallel ${cores} --target linalgd_cuda_portable)"
    COMPONENT cuda_portable EXCLUDE_FROM_ALL)
install(TARGETS linalgd_cuda_portable LIBRARY DESTINATION ${LINALGD_MODULE_DIR}
    COMPONENT cuda_portable EXCLUDE_FROM_ALL)
