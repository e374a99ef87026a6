file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(lad_cpu STATIC ${sources})
# Nothing here reads errno or the floating-point flags. Saying so lets loops vectorise, and changes no value.
target_compile_options(lad_cpu PRIVATE -fno-math-errno -fno-trapping-math)
target_link_libraries(lad_cpu PUBLIC lad_pause PkgConfig::OPENBLAS OpenMP::OpenMP_C ${CMAKE_DL_LIBS} m)
lad_product(lad_cpu)
add_subdirectory(small)
add_subdirectory(tiles)
set_source_files_properties(functions_costly.c thin.c vector_product.c PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
