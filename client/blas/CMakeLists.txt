file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(linalgd_blas SHARED ${sources})
# With the C library inside it, this one file is all that a program has to preload.
target_link_libraries(linalgd_blas PRIVATE linalgd_static Threads::Threads ${CMAKE_DL_LIBS} m)
# It stays loaded, since its connections outlive any dlclose.
target_link_options(linalgd_blas PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed LINKER:-z,nodelete)
set_target_properties(linalgd_blas PROPERTIES SOVERSION 1 VERSION 1.0.0)
lad_product(linalgd_blas)
# People preload the name without a version, so that too belongs to the library's package.
install(TARGETS linalgd_blas LIBRARY COMPONENT library)
# BLAS has no header to declare the routines in.
set_source_files_properties(exports.c PROPERTIES COMPILE_OPTIONS -Wno-missing-prototypes)
