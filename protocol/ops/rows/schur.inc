/* clang-format off */
/* == Schur forms and matrix equations */
/* clang-format on */
