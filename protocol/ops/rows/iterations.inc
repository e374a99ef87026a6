/* clang-format off */
/* == Iterations */
/* clang-format on */
