/* Exported, so that a liblinalgd_blas.so that the daemon inherits in LD_PRELOAD knows to send nothing. */
__attribute__((visibility("default"))) const char linalgd_is_this_program = 1;
