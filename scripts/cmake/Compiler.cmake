# Language level, warnings, sanitizers, and a build tree laid out like an installation.

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

# Of the product, only linalg has a file in C++, for <charconv>.
enable_language(CXX)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR})
set(CMAKE_INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}")
set(LINALGD_MODULE_DIR ${CMAKE_INSTALL_LIBDIR}/linalgd)

include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/protocol/include)
add_compile_definitions(_GNU_SOURCE LAD_VERSION="${PROJECT_VERSION}")
add_compile_options("$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Wshadow;-Wformat=2;-Wvla;-Wstrict-prototypes>")

if(LINALGD_SANITIZE)
    add_compile_options(
        "$<$<COMPILE_LANGUAGE:C,CXX>:-fsanitize=${LINALGD_SANITIZE};-fno-sanitize-recover=all;-fno-omit-frame-pointer>")
    add_link_options(-fsanitize=${LINALGD_SANITIZE})
endif()

if(LINALGD_FUZZ)
    add_compile_options(-fsanitize=fuzzer-no-link)
endif()

# Holds a target of the product, as opposed to a test, to the stricter warnings.
function(lad_product target)
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:C>:-Wmissing-prototypes;-fstack-protector-strong>"
        "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-fstack-protector-strong>")
    if(LINALGD_WERROR)
        target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:C,CXX>:-Werror>")
    endif()
endfunction()
