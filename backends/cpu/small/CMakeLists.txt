# Compiles `source` into `target` for one level and each of the `dtypes`. In each instance SMALL_KERNELS is
# UNIT_LEVEL_DTYPE. The arguments after `bytes` are the compiler's flags.
function(lad_add_lane_level target unit source dtypes level bytes)
    foreach(dtype ${dtypes})
        set(instance ${unit}_${level}_${dtype})
        add_library(${instance} OBJECT ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${source})
        target_compile_definitions(${instance} PRIVATE SMALL_KERNELS=${instance} LANE_BYTES=${bytes}
                                   LANE_BITS=$<IF:$<IN_LIST:${dtype},f32$<SEMICOLON>c64>,32,64>
                                   LANE_COMPLEX=$<IN_LIST:${dtype},c64$<SEMICOLON>c128>)
        # The source says what to unroll, so -O3 would only cost time. Lanes are treated alike whatever is contracted.
        target_compile_options(${instance} PRIVATE -O2 -ftree-slp-vectorize -fno-math-errno -fno-trapping-math
                               -ffp-contract=fast ${ARGN})
        if(LINALGD_SANITIZE)
            target_compile_options(${instance} PRIVATE -Og -DLANE_COMPACT)
        endif()
        lad_product(${instance})
        target_sources(${target} PRIVATE $<TARGET_OBJECTS:${instance}>)
    endforeach()
endfunction()

# Likewise into the CPU backend, for every level.
function(lad_add_lane_unit unit source dtypes)
    lad_add_lane_level(lad_cpu ${unit} ${source} "${dtypes}" baseline 16)
    if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
        lad_add_lane_level(lad_cpu ${unit} ${source} "${dtypes}" avx2 32 -mavx2 -mfma)
        lad_add_lane_level(lad_cpu ${unit} ${source} "${dtypes}" avx512 64 -mavx512f -mavx512dq -mavx512vl -mfma)
    endif()
endfunction()

# A level of a test's own.
function(lad_add_small_kernels target level bytes)
    lad_add_lane_level(${target} lad_small kernels.c "f32;f64;c64;c128" ${level} ${bytes} ${ARGN})
endfunction()

target_sources(lad_cpu PRIVATE levels.c)
lad_add_lane_unit(lad_small kernels.c "f32;f64;c64;c128")
lad_add_lane_unit(lad_orthogonal orthogonal.c "f32;f64;c64;c128")
