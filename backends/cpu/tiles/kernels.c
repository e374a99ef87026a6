/* One instance of the kernels: TILE_KERNELS is its name, LANE_BYTES its width, and LANE_BITS and TILE_PARTS
 * its dtype. */
#include "backends/cpu/tiles/factor.h"
#include "backends/cpu/tiles/growth.h"
#include "backends/cpu/tiles/one_side.h"
#include "backends/cpu/tiles/reflector.h"

const lad_tile_kernels TILE_KERNELS = {.width = WIDTH,
                                       .bytes = PARTS * sizeof(real),
                                       .parts = PARTS,
                                       .set_one = set_one,
                                       .clear = clear_lines,
                                       .clear_start = clear_start,
                                       .conjugate = conjugate,
                                       .swap_lines = swap_lines,
                                       .has_finite_diagonal = has_finite_diagonal,
                                       .copy = copy_lines,
                                       .permute = permute_lines,
                                       .are_finite = are_finite,
                                       .multiply = multiply,
                                       .reciprocals = find_reciprocals,
                                       .solve = solve_lines,
                                       .subtract_one = subtract_one,
                                       .solve_one = solve_one,
                                       .cholesky = cholesky,
                                       .factor_panel = factor_panel,
                                       .factor_qr_panel = factor_qr_panel,
                                       .write_out_reflectors = write_out_reflectors,
                                       .measure = measure,
                                       .is_stable = is_stable};
