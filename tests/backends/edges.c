/* The complex kernels of OpenBLAS read one step past a vector. Here every operand ends where memory does. */
#include "protocol/random.h"
#include "tests/backends/subject.h"
#include "tests/support/check_main.h"

#include <sys/mman.h>

#define HALF_MAPPING ((size_t)4 << 20)
#define PLACES 6

static char *edges[PLACES];

static void map_edges(void)
{
    for (int i = 0; i < PLACES; i++) {
        char *mapping = mmap(NULL, 2 * HALF_MAPPING, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        ck_assert(mapping != MAP_FAILED && mprotect(mapping, HALF_MAPPING, PROT_READ | PROT_WRITE) == 0);
        edges[i] = mapping + HALF_MAPPING;
    }
}

static void unmap_edges(void)
{
    for (int i = 0; i < PLACES; i++)
        munmap(edges[i] - HALF_MAPPING, 2 * HALF_MAPPING);
}

/* Random, with a large diagonal. */
static lad_matrices at_edge(int place, lad_dtype dtype, int64_t rows, int64_t columns)
{
    void *data = edges[place] - (size_t)(rows * columns) * lad_dtype_bytes(dtype);
    for (int64_t at = 0; at < rows * columns; at++) {
        double parts[2];
        lad_draw_uniform((uint64_t)place, (uint64_t)at, 24, parts);
        parts[0] += at % (rows + 1) ? 0 : 2 * (double)rows;
        if (dtype == LAD_C64)
            ((float _Complex *)data)[at] = (float _Complex)__builtin_complex(parts[0], parts[1]);
        else
            ((double _Complex *)data)[at] = __builtin_complex(parts[0], parts[1]);
    }
    return (lad_matrices){data, rows, rows * columns};
}

static const lad_primitive primitives[] = {LAD_GEMM,  LAD_TRSM,  LAD_POTRF, LAD_GETRF, LAD_GEQRF,
                                           LAD_ORGQR, LAD_ORMQR, LAD_SYEVD, LAD_GEEV,  LAD_GESVD};

/* The bits of `turn` are the options. */
static void run_at_edges(const subject *s, lad_primitive primitive, lad_dtype dtype, int64_t n, int turn)
{
    const bool on_vector = primitive == LAD_GEMM || primitive == LAD_TRSM || primitive == LAD_ORMQR;
    const int64_t m = primitive == LAD_GESVD && turn & 1 ? n + 4 : n;
    int32_t info = 0;
    const lad_matrix_args args = {.count = 1,
                                  .m = m,
                                  .n = on_vector ? 1 : n,
                                  .k = n,
                                  .a = at_edge(0, dtype, m, n),
                                  .b = at_edge(1, dtype, m, on_vector ? 1 : n),
                                  .c = at_edge(2, dtype, n, on_vector ? 1 : n),
                                  .values = at_edge(3, dtype, n, 1).data,
                                  .pivots = (int32_t *)edges[4] - n,
                                  .info = &info,
                                  .alpha = {1},
                                  .trans_a = turn & 2 ? LAD_TRANS_C : LAD_TRANS_N,
                                  .part = turn & 1 ? LAD_PART_UPPER : LAD_PART_LOWER,
                                  .vectors = turn & 2 ? LAD_VECTORS_NONE : LAD_VECTORS_THIN};
    lad_call call = {primitive, dtype, .matrix = &args};
    const lad_routine *routine = subject_routine(s->backend, primitive);
    lad_error err;
    ck_assert_int_eq(routine->workspace(s->context, &call, &call.workspace_bytes, &err), LAD_OK);
    ck_assert_uint_le(call.workspace_bytes, HALF_MAPPING);
    call.workspace = edges[5] - (call.workspace_bytes + LAD_ALIGNMENT - 1) / LAD_ALIGNMENT * LAD_ALIGNMENT;
    ck_assert_int_eq(routine->run(s->context, &call, &err), LAD_OK);
    ck_assert_int_eq(info, 0);
}

START_TEST(nothing_is_read_past_an_operand)
{
    static const int orders[] = {1, 2, 3, 6, 7, 14, 16, 34, 66, 70};
    subject s = subject_open(&lad_cpu_backend, 1);
    for (lad_dtype dtype = LAD_C64; dtype <= LAD_C128; dtype++)
        for (size_t i = 0; i < LAD_COUNT_OF(orders); i++)
            for (int turn = 0; turn < 4; turn++)
                run_at_edges(&s, primitives[_i], dtype, orders[i], turn);
    /* Large enough for the blocked reductions. */
    if (primitives[_i] == LAD_SYEVD || primitives[_i] == LAD_GESVD)
        run_at_edges(&s, primitives[_i], LAD_C128, 162, 3);
    subject_close(&s);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("edges");
    TCase *tests = tcase_create("edges");
    tcase_add_checked_fixture(tests, map_edges, unmap_edges);
    tcase_add_loop_test(tests, nothing_is_read_past_an_operand, 0, LAD_COUNT_OF(primitives));
    suite_add_tcase(suite, tests);
    return suite;
}
