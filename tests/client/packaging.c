/* The library as its users get it: installed, moved, and built on its own.
 *
 * The scripts run in the daemon's temporary folder. ctest sets SOURCE, BUILD, LIBDIR, CMAKE, CC and CFLAGS.
 */
#include "tests/client/live_daemon.h"
#include "tests/client/shell.h"
#include "tests/support/check_main.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void enter_folder(void)
{
    ck_assert_msg(getenv("SOURCE") && getenv("BUILD"), "run this suite through ctest");
    ck_assert_int_eq(chdir(live.folder), 0);
}

static void install_and_move(void)
{
    shell("for part in library development; do "
          "\"$CMAKE\" --install \"$BUILD\" --component $part --prefix \"$PWD/first\"; done; mv first moved");
}

static void expect_solved(const char *script)
{
    const char *output = shell(script);
    ck_assert_double_lt(number_after(output, "scaled residual:"), 30);
    ck_assert_ptr_nonnull(strstr(output, "device: cpu"));
}

#define PKG_CONFIG "export PKG_CONFIG_PATH=\"$PWD/moved/$LIBDIR/pkgconfig\"; "
#define COMPILE \
    "\"$CC\" $CFLAGS -std=c99 -Wall -Wextra -pedantic -Werror \"$SOURCE/client/examples/solve.c\" "

START_TEST(pkg_config_links_the_shared_library)
{
    shell(PKG_CONFIG COMPILE "$(pkg-config --cflags --libs linalgd) -lm -o solve");
    ck_assert_ptr_nonnull(strstr(shell("readelf -d solve"), "[liblinalgd.so.1]"));
    expect_solved("LD_LIBRARY_PATH=\"$PWD/moved/$LIBDIR\" ./solve");
}
END_TEST

START_TEST(pkg_config_links_the_static_library)
{
    shell(PKG_CONFIG COMPILE
          "-l:liblinalgd.a -Wl,--as-needed $(pkg-config --static --cflags --libs linalgd) -o solve");
    ck_assert_ptr_null(strstr(shell("readelf -d solve"), "liblinalgd"));
    expect_solved("./solve");
}
END_TEST

START_TEST(find_package_links_both)
{
    shell("\"$CMAKE\" -S \"$SOURCE/tests/client/consumer\" -B consumer -DCMAKE_PREFIX_PATH=\"$PWD/moved\" "
          "-DEXAMPLE=\"$SOURCE/client/examples/solve.c\"; \"$CMAKE\" --build consumer");
    ck_assert_ptr_null(strstr(shell("readelf -d consumer/with_static"), "liblinalgd"));
    expect_solved("consumer/with_linalgd");
    expect_solved("consumer/with_static");
}
END_TEST

START_TEST(the_library_exports_just_what_its_header_declares)
{
    shell(
        "sed -n 's/^LAD_API [^(]*\\(lad_[a-z_]*\\)(.*/\\1/p' moved/include/linalgd.h | sort > "
        "declared;"
        "nm -D --defined-only \"moved/$LIBDIR/liblinalgd.so\" | awk '$3 !~ /^LINALGD_/ {print $3}' > symbols;"
        "grep -qx lad_connect@@LINALGD_1 symbols; grep -qxF lad_job_seed@@LINALGD_1.1 symbols;"
        "sed 's/@@LINALGD_[0-9.]*$//' symbols | sort > exported; diff declared exported");
    ck_assert_str_eq(shell("grep -rlF -e \"$SOURCE\" -e \"$BUILD\" -e \"$PWD/first\" moved/include "
                           "\"moved/$LIBDIR/cmake\" \"moved/$LIBDIR/pkgconfig\" || test $? = 1"),
                     "");
}
END_TEST

START_TEST(the_header_serves_cplusplus)
{
    if (!*shell("command -v c++ || true")) {
        puts("SKIPPED: there is no C++ compiler");
        return;
    }
    ck_assert_str_eq(shell(PKG_CONFIG "printf '#include <linalgd.h>\\n#include <cstdio>\\n"
                                      "int main() { std::puts(lad_version()); }' > version.cpp;"
                                      "c++ $CFLAGS -Wall -pedantic -Werror version.cpp "
                                      "$(pkg-config --cflags --libs linalgd);"
                                      "LD_LIBRARY_PATH=\"$PWD/moved/$LIBDIR\" ./a.out"),
                     LAD_VERSION "\n");
}
END_TEST

/* pkg-config is shown msgpack and OpenSSL alone, so a search for any of the daemon's libraries would fail. */
START_TEST(the_client_only_build_needs_none_of_the_daemons_libraries)
{
    shell("mkdir packages; for name in msgpack msgpack-c libssl libcrypto; do if pkg-config --exists $name; "
          "then "
          "cp \"$(pkg-config --variable=pcfiledir $name)/$name.pc\" packages; fi; done;"
          "unset CFLAGS PKG_CONFIG_PATH; export PKG_CONFIG_LIBDIR=\"$PWD/packages\";"
          "\"$CMAKE\" -S \"$SOURCE\" -B build -DLINALGD_CLIENT_ONLY=ON -DCMAKE_BUILD_TYPE=None;"
          "\"$CMAKE\" --build build -j2; \"$CMAKE\" --install build --prefix \"$PWD/first\"; mv first moved");
    ck_assert_str_eq(shell("grep -iE '^[a-z_]*(cuda|blas|openmp|uv_)[a-z_]*:' build/CMakeCache.txt"),
                     "LINALGD_CUDA:BOOL=ON\n");
    ck_assert_str_eq(shell("ldd moved/bin/linalg moved/lib*/liblinalgd.so > needed;"
                           "ldd moved/lib*/liblinalgd_blas.so >> needed;"
                           "grep -E 'lib[a-z]*(blas|lapack|uv|cu|gomp)[a-z]*\\.so|not found' needed || true"),
                     "");
    ck_assert_str_eq(shell("ls moved/bin"), "linalg\n");
    ck_assert_ptr_nonnull(strstr(shell("moved/bin/linalg status"), "cpu"));
    expect_solved("build/bin/example_solve");
}
END_TEST

static TCase *add_case(Suite *suite, const char *name)
{
    TCase *tests = tcase_create(name);
    tcase_add_checked_fixture(tests, live_start, live_stop);
    tcase_add_checked_fixture(tests, enter_folder, NULL);
    suite_add_tcase(suite, tests);
    return tests;
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("packaging");
    TCase *installed = add_case(suite, "installed");
    tcase_add_checked_fixture(installed, install_and_move, NULL);
    tcase_add_test(installed, pkg_config_links_the_shared_library);
    tcase_add_test(installed, pkg_config_links_the_static_library);
    tcase_add_test(installed, find_package_links_both);
    tcase_add_test(installed, the_library_exports_just_what_its_header_declares);
    tcase_add_test(installed, the_header_serves_cplusplus);
    tcase_add_test(add_case(suite, "client_only"), the_client_only_build_needs_none_of_the_daemons_libraries);
    return suite;
}
