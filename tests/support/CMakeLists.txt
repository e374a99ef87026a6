add_library(lad_check_main STATIC check_main.c)
target_link_libraries(lad_check_main PUBLIC PkgConfig::CHECK m)

add_library(lad_private_daemon STATIC private_daemon.c)

if(LINALGD_SANITIZE MATCHES thread)
    target_sources(linalgd PRIVATE openblas_buffers.c)
endif()
