# The architectures for the kernels, from what the compiler CMAKE_CUDA_COMPILER knows.
#   own_architectures    machine code for this box's cards
#   usual_architectures  machine code for the cards from Ampere on
# Both have PTX too, which the driver compiles for any other card that the toolkit supports.

execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE known)
string(REGEX MATCHALL "[0-9]+" known "${known}")
# Volta, which CUDA 13 has dropped, or else Turing.
set(oldest 75)
if("70" IN_LIST known)
    set(oldest 70)
endif()

function(lad_architectures result)
    set(architectures)
    foreach(card ${ARGN})
        if(card IN_LIST known AND card GREATER_EQUAL oldest)
            list(APPEND architectures ${card}-real)
        endif()
    endforeach()
    list(REMOVE_DUPLICATES architectures)
    if(architectures)
        set(${result} ${architectures} ${oldest}-virtual PARENT_SCOPE)
    else()
        # One pass of the compiler gives both, and only machine code shows a kernel that needs too much.
        set(${result} ${oldest} PARENT_SCOPE)
    endif()
endfunction()

execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
    OUTPUT_VARIABLE cards ERROR_QUIET TIMEOUT 60)
string(REGEX MATCHALL "[0-9]+\\.[0-9]" cards "${cards}")
string(REPLACE "." "" cards "${cards}")
lad_architectures(own_architectures ${cards})
# Code for x.0 runs on x.y, so these cover the RTX 30 and 40 series, the L4, L40S and B300 as well.
lad_architectures(usual_architectures 80 90 100 120)
