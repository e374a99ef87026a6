# Objects rather than an archive, so that liblinalgd.a holds them too.
file(GLOB sources CONFIGURE_DEPENDS *.c wire/*.c ops/*.c)
add_library(lad_protocol_objects OBJECT ${sources})
target_link_libraries(lad_protocol_objects PUBLIC PkgConfig::MSGPACK m)
lad_product(lad_protocol_objects)

add_library(lad_protocol STATIC $<TARGET_OBJECTS:lad_protocol_objects>)
target_link_libraries(lad_protocol PUBLIC PkgConfig::MSGPACK m)

# Apart from the rest, which needs no OpenSSL.
add_library(lad_tls_objects OBJECT tls/context.c tls/stream.c)
target_link_libraries(lad_tls_objects PUBLIC PkgConfig::SSL)
lad_product(lad_tls_objects)
