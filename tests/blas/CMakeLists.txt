lad_check_suite(blas_estimate SOURCES estimate.c
    ${PROJECT_SOURCE_DIR}/client/blas/estimate.c ${PROJECT_SOURCE_DIR}/client/blas/real.c
    ${PROJECT_SOURCE_DIR}/client/blas/settings.c LIBRARIES ${CMAKE_DL_LIBS} Threads::Threads)
target_include_directories(test_blas_estimate PRIVATE ${PROJECT_SOURCE_DIR}/client/include)

# Linked to the drop-in library and to no real one.
add_executable(blas_caller caller.c)
target_link_libraries(blas_caller PRIVATE linalgd_blas Threads::Threads m)
add_library(blas_stand_in MODULE stand_in.c)
add_library(blas_stand_in_wide MODULE stand_in.c)
target_compile_definitions(blas_stand_in PRIVATE INTEGER=int32_t)
target_compile_definitions(blas_stand_in_wide PRIVATE INTEGER=int64_t)
set_target_properties(blas_caller blas_stand_in blas_stand_in_wide PROPERTIES PREFIX "" C_VISIBILITY_PRESET default
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

lad_pytest(blas_programs ${CMAKE_CURRENT_SOURCE_DIR}/test_programs.py)
lad_pytest(blas_routines ${CMAKE_CURRENT_SOURCE_DIR}/test_routines.py)
if(LINALGD_SANITIZE MATCHES address)
    # Python itself loads the library here, and the sanitizer must come before it.
    execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libasan.so
        OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
    set_property(TEST blas_routines APPEND PROPERTY ENVIRONMENT LD_PRELOAD=${runtime} ASAN_OPTIONS=detect_leaks=0)
endif()
