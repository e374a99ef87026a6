add_library(lad_selftest STATIC arena.c blas_check.c cases.c elementwise.c elimination.c freivalds.c fused.c
            identities.c operand.c passes.c products.c reflections.c residual.c selftest.c shapes.c sparse.c
            summaries.c trial.c)
target_link_libraries(lad_selftest PUBLIC lad_protocol m)
lad_product(lad_selftest)
