/* Holds the table of what the GPU declines, in docs/gpu.md, to the module's own rules. */
#include "backends/ops/dispatcher.h"
#include "tests/support/check_main.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static lad_dispatcher engine_of_module(void)
{
    void *module = dlopen(SIMULATED_MODULE, RTLD_NOW);
    ck_assert_msg(module != NULL, "%s", dlerror());
    return (lad_dispatcher){.backend = dlsym(module, LAD_MODULE_SYMBOL)};
}

/* `shape` is "M x N", and the matrices are packed. */
static bool takes(const lad_dispatcher *dispatcher, lad_primitive primitive, lad_dtype dtype,
                  const char *shape)
{
    char *rest;
    const int64_t m = strtoll(shape, &rest, 10), n = strtoll(rest + strlen(" x "), NULL, 10);
    if (primitive == LAD_SORT)
        return lad_dispatcher_choose(
            dispatcher, &(lad_call){primitive, dtype, .sort = &(lad_sort_args){.lines = n, .length = m}});
    if (primitive == LAD_SCATTER)
        return lad_dispatcher_choose(
            dispatcher,
            &(lad_call){primitive, dtype, .gather = &(lad_gather_args){.rank = 2, .shape = {m, n}}});
    const lad_matrices packed = {.ld = m, .stride = m * n};
    const lad_matrix_args args = {
        .count = 1,
        .m = m,
        .n = n,
        .k = m < n ? m : n,
        .a = packed,
        .b = packed,
        .c = packed,
        .part = LAD_PART_LOWER,
        .vectors = strstr(shape, "full") ? LAD_VECTORS_FULL : LAD_VECTORS_THIN,
    };
    return lad_dispatcher_choose(dispatcher,
                                 &(lad_call){.primitive = primitive, .dtype = dtype, .matrix = &args});
}

/* Checks the rows that name the primitive, and gives how many there are. */
static int check_rows(const lad_dispatcher *dispatcher, lad_primitive primitive)
{
    FILE *page = fopen(GPU_PAGE, "re");
    ck_assert_ptr_nonnull(page);
    char line[512], name[32], names[128], taken[64], declined[64];
    snprintf(name, sizeof name, "`%s`", lad_primitive_name(primitive));
    int rows = 0;
    bool in_section = false;
    while (fgets(line, sizeof line, page)) {
        if (line[0] == '#')
            in_section = strstr(line, "What the GPU declines") != NULL;
        if (!in_section ||
            sscanf(line, "|%127[^|]|%*[^|]|%*[^|]|%63[^|]|%63[^|]", names, taken, declined) != 3 ||
            !strstr(names, name))
            continue;
        ck_assert_msg(takes(dispatcher, primitive, LAD_F64, taken), "%s declines%s", name, taken);
        ck_assert_msg(!takes(dispatcher, primitive, LAD_F64, declined), "%s takes%s", name, declined);
        rows++;
    }
    fclose(page);
    return rows;
}

START_TEST(the_table_has_every_limit)
{
    const lad_dispatcher dispatcher = engine_of_module();
    const lad_primitive primitive = (lad_primitive)_i;
    int limited = 0, unlimited = 0;
    for (size_t i = 0; i < dispatcher.backend->routine_count; i++)
        if (dispatcher.backend->routines[i].primitive == primitive)
            ++*(dispatcher.backend->routines[i].accepts ? &limited : &unlimited);
    const bool has_limit = limited > 0 && unlimited == 0;
    const int rows = check_rows(&dispatcher, primitive);
    ck_assert_msg((rows > 0) == has_limit, "%s has %d rows", lad_primitive_name(primitive), rows);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("declines");
    TCase *tests = tcase_create("table");
    tcase_add_loop_test(tests, the_table_has_every_limit, 0, LAD_FIRST_FUSED);
    suite_add_tcase(suite, tests);
    return suite;
}
