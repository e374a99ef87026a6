target_sources(lad_cpu PRIVATE elimination.c fused.c image.c inverse.c primitives.c products.c qr.c substitution.c)

# Adds the kernels of one level in each dtype, as lad_tiles_LEVEL_s and so on. The arguments after `bytes` are
# the compiler's flags.
function(lad_add_tile_kernels level bytes)
    set(letters s d c z)
    set(precisions 32 64 32 64)
    set(part_counts 1 1 2 2)
    foreach(letter bits parts IN ZIP_LISTS letters precisions part_counts)
        set(instance lad_tiles_${level}_${letter})
        add_library(${instance} OBJECT kernels.c)
        target_compile_definitions(${instance} PRIVATE TILE_KERNELS=${instance} LANE_BYTES=${bytes} LANE_BITS=${bits}
                                   TILE_PARTS=${parts})
        # The source says what to unroll.
        target_compile_options(${instance} PRIVATE -O2 -fno-math-errno -fno-trapping-math
                               -ffp-contract=fast ${ARGN})
        if(LINALGD_SANITIZE)
            target_compile_options(${instance} PRIVATE -Og -DLANE_COMPACT)
        endif()
        lad_product(${instance})
        target_sources(lad_cpu PRIVATE $<TARGET_OBJECTS:${instance}>)
    endforeach()
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
    lad_add_tile_kernels(avx2 32 -mavx2 -mfma)
    lad_add_tile_kernels(avx512 64 -mavx512f -mavx512dq -mavx512vl -mfma)
endif()
