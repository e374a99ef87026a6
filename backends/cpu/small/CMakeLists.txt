# Adds to `target` the kernels of one level in both precisions, as lad_small_LEVEL_32 and lad_small_LEVEL_64.
# The arguments after `bytes` are the compiler's flags.
function(lad_add_small_kernels target level bytes)
    foreach(bits 32 64)
        set(instance lad_small_${level}_${bits})
        add_library(${instance} OBJECT ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/kernels.c)
        target_compile_definitions(${instance} PRIVATE SMALL_KERNELS=${instance} LANE_BYTES=${bytes} LANE_BITS=${bits})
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

target_sources(lad_cpu PRIVATE levels.c)
lad_add_small_kernels(lad_cpu baseline 16)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
    lad_add_small_kernels(lad_cpu avx2 32 -mavx2 -mfma)
    lad_add_small_kernels(lad_cpu avx512 64 -mavx512f -mavx512dq -mavx512vl -mfma)
endif()
