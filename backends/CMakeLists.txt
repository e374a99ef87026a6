add_library(lad_pause STATIC pause.c)
target_link_libraries(lad_pause PUBLIC lad_protocol)
lad_product(lad_pause)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS ops/*.c)
add_library(lad_ops STATIC ${sources})
target_link_libraries(lad_ops PUBLIC lad_pause)
lad_product(lad_ops)

add_subdirectory(cpu)
add_subdirectory(selftest)
if(LINALGD_HAVE_CUDA)
    add_subdirectory(cuda)
endif()
