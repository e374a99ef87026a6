# `cpack` in the build folder makes a .deb for each of DAEMON, CLIENT, DEVELOPMENT and CUDA.

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The linalgd project" CACHE STRING "The Maintainer field of the packages")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION math)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

# lad_package(GROUP NAME DESCRIPTION COMPONENT...)
macro(lad_package group name description)
    foreach(component ${ARGN})
        string(TOUPPER ${component} upper)
        set(CPACK_COMPONENT_${upper}_GROUP ${group})
        list(APPEND CPACK_COMPONENTS_ALL ${component})
    endforeach()
    string(TOUPPER ${group} upper)
    set(CPACK_DEBIAN_${upper}_PACKAGE_NAME ${name})
    set(CPACK_DEBIAN_${upper}_DESCRIPTION "${description}")
    file(GLOB CPACK_DEBIAN_${upper}_PACKAGE_CONTROL_EXTRA CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/debian/${group}/*)
endmacro()

lad_package(client linalgd-client "The linalg command, the C library and the drop-in BLAS, which need no GPU."
    library command)
set(CPACK_DEBIAN_CLIENT_PACKAGE_SHLIBDEPS ON)
# Loaded only for a MAT-file.
set(CPACK_DEBIAN_CLIENT_PACKAGE_RECOMMENDS libmatio${MATIO_SOVERSION})

lad_package(development linalgd-dev "The C library's headers, static library, and pkg-config and CMake files."
    development)
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_SECTION libdevel)
# The static library needs the last two.
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_DEPENDS
    "linalgd-client (= ${PROJECT_VERSION}), libmsgpack-c-dev | libmsgpack-dev, libssl-dev")

if(TARGET linalgd)
    lad_package(daemon linalgd "The daemon, with its CPU backend and systemd units." daemon configuration)
    set(CPACK_DEBIAN_DAEMON_PACKAGE_SHLIBDEPS ON)
    # By its symbols alone, any flavour of OpenBLAS would do.
    set(CPACK_DEBIAN_DAEMON_PACKAGE_DEPENDS "libopenblas0-openmp, systemd | systemd-sysusers")
    set(CPACK_DEBIAN_DAEMON_PACKAGE_RECOMMENDS linalgd-client)
    set(CPACK_DEBIAN_DAEMON_PACKAGE_SUGGESTS linalgd-cuda)
endif()

if(TARGET linalgd_cuda)
    lad_package(cuda linalgd-cuda "The module that lets the daemon use NVIDIA GPUs." cuda_portable)
    set(CPACK_DEBIAN_CUDA_PACKAGE_DEPENDS "linalgd (= ${PROJECT_VERSION})")
    # No more than recommended, since dpkg cannot see a toolkit that came from NVIDIA's installer.
    set(CPACK_DEBIAN_CUDA_PACKAGE_RECOMMENDS cuda-libraries-${CUDAToolkit_VERSION_MAJOR}-${CUDAToolkit_VERSION_MINOR})
endif()

include(CPack)
