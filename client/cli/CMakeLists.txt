find_package(ZLIB REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(linalg ${sources})
# The static library, so that this one file can be copied to another machine.
target_link_libraries(linalg PRIVATE linalgd_static lad_formats ZLIB::ZLIB PkgConfig::SSL)
# It needs little of the C++ library, and loading all of it would slow every start.
target_link_options(linalg PRIVATE -static-libstdc++ -static-libgcc)
lad_product(linalg)

install(TARGETS linalg COMPONENT command)
