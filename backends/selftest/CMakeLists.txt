file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(lad_selftest STATIC ${sources})
target_link_libraries(lad_selftest PUBLIC lad_protocol m)
lad_product(lad_selftest)
