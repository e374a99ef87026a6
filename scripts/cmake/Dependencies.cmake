# Finds the libraries. Sets LINALGD_HAVE_CUDA where the toolkit is present and wanted.

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
# msgpack-c changed its pkg-config name in 6.0.
pkg_search_module(MSGPACK REQUIRED IMPORTED_TARGET msgpack-c msgpack)
# Debian 13's file names a relative folder, which means nothing and which CMake refuses.
list(FILTER MSGPACK_INCLUDE_DIRS INCLUDE REGEX "^/")
set_target_properties(PkgConfig::MSGPACK PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${MSGPACK_INCLUDE_DIRS}")
pkg_check_modules(SSL REQUIRED IMPORTED_TARGET libssl>=3 libcrypto)

# For the files of linalg alone.
find_path(ZIP_INCLUDE_DIR zip.h REQUIRED)
find_library(ZIP_LIBRARY zip REQUIRED)
find_path(MATIO_INCLUDE_DIR matio.h REQUIRED)
find_library(MATIO_LIBRARY matio REQUIRED)
# matio brings HDF5 and some 30 other libraries, so linalg loads it by this name when it meets a MAT-file.
file(REAL_PATH ${MATIO_LIBRARY} matio_file)
if(NOT matio_file MATCHES "libmatio\\.so\\.([0-9]+)")
    message(FATAL_ERROR "${MATIO_LIBRARY} is not a shared library with a version")
endif()
set(MATIO_SOVERSION ${CMAKE_MATCH_1})

if(LINALGD_CLIENT_ONLY)
    return()
endif()

find_package(OpenMP REQUIRED COMPONENTS C)
pkg_check_modules(UV REQUIRED IMPORTED_TARGET libuv)
pkg_check_modules(INIH REQUIRED IMPORTED_TARGET inih)
pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET libmicrohttpd>=0.9.71)

set(LINALGD_OPENBLAS "" CACHE PATH "Where another OpenBLAS is installed, to be used in place of the system's")
# Debian keeps each flavour of OpenBLAS in a folder of its own, and the system's default may be
# another one, so the OpenMP flavour is linked and loaded by its folder.
set(openblas openblas)
set(ENV{PKG_CONFIG_PATH} "$ENV{PKG_CONFIG_PATH}:/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/openblas-openmp/pkgconfig")
if(LINALGD_OPENBLAS)
    file(GLOB openblas ${LINALGD_OPENBLAS}/lib*/pkgconfig/openblas.pc)
    if(NOT openblas)
        message(FATAL_ERROR "LINALGD_OPENBLAS: ${LINALGD_OPENBLAS} has no lib/pkgconfig/openblas.pc")
    endif()
    list(GET openblas 0 openblas)
endif()
# CMake remembers where it found the library, even when asked for another.
unset(pkgcfg_lib_OPENBLAS_openblas CACHE)
pkg_check_modules(OPENBLAS REQUIRED IMPORTED_TARGET ${openblas})

if(LINALGD_TESTS)
    pkg_check_modules(CHECK REQUIRED IMPORTED_TARGET check)
endif()

set(LINALGD_HAVE_CUDA OFF)
if(LINALGD_CUDA)
    find_package(CUDAToolkit 12.8 QUIET)
    if(CUDAToolkit_FOUND AND CUDAToolkit_NVCC_EXECUTABLE)
        set(LINALGD_HAVE_CUDA ON)
    endif()
endif()
message(STATUS "CUDA module: ${LINALGD_HAVE_CUDA}")
