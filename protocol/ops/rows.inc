/* One row for each op but the elementwise functions of functions.h: LAD_OP(name, summary, other fields of
 * lad_op), in the words that table.c defines. backends/ops/compose.c pairs each row with the lad_compose_NAME
 * that runs it. A heading names the section of docs/ops.md that lists the rows below it. */
/* clang-format off */
#include "protocol/ops/rows/products.inc"
#include "protocol/ops/rows/factorizations.inc"
#include "protocol/ops/rows/solvers.inc"
#include "protocol/ops/rows/schur.inc"
#include "protocol/ops/rows/matrix_functions.inc"
#include "protocol/ops/rows/iterations.inc"
#include "protocol/ops/rows/reductions.inc"
#include "protocol/ops/rows/ordering.inc"
#include "protocol/ops/rows/indexing.inc"
#include "protocol/ops/rows/building.inc"
#include "protocol/ops/rows/elementwise.inc"
/* clang-format on */
