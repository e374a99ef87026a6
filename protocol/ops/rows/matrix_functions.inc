/* clang-format off */
/* == Functions of matrices */
/* clang-format on */
