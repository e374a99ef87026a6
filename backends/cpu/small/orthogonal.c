/* One instance of the kernels that rest on reflectors and rotations. */
#include "backends/cpu/small/orthogonal.h"

#include "backends/cpu/small/qr.h"
#include "backends/cpu/small/spectrum.h"

#if LANE_BITS == 64
#include "backends/cpu/small/least_squares.h"
#define LSTSQ_GROUPS lstsq_groups
#else
#define LSTSQ_GROUPS NULL
#endif

const lad_orthogonal_kernels SMALL_KERNELS = {LANES, syevd_groups, gesvd_groups, qr_groups, LSTSQ_GROUPS};
