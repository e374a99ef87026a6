find_package(ZLIB REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.c *.cpp)
add_library(lad_formats STATIC ${sources})
target_link_libraries(lad_formats PUBLIC lad_protocol ZLIB::ZLIB PRIVATE Threads::Threads ${ZIP_LIBRARY} ${CMAKE_DL_LIBS})
target_include_directories(lad_formats SYSTEM PRIVATE ${ZIP_INCLUDE_DIR} ${MATIO_INCLUDE_DIR})
target_compile_definitions(lad_formats PRIVATE LAD_MATIO_SONAME="libmatio.so.${MATIO_SOVERSION}")
lad_product(lad_formats)
