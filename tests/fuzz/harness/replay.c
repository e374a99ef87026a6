/* Runs a target on given inputs, without libFuzzer. */
#include "tests/fuzz/harness/target.h"

#include <getopt.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

#define MOST_INPUT_BYTES (1 << 20)

static bool replay(const char *path)
{
    static char bytes[MOST_INPUT_BYTES];
    FILE *file = fopen(path, "rbe");
    FUZZ_REQUIRE(file, "cannot open %s", path);
    const size_t size = fread(bytes, 1, sizeof bytes, file);
    FUZZ_REQUIRE(feof(file), "cannot read all of %s", path);
    fclose(file);
    fprintf(stderr, "%s\n", path);
    char *input = fuzz_copy((lad_text){bytes, size});
    const bool taken = fuzz_try((lad_text){input, size});
    free(input);
    return taken;
}

/* Gives how many were not taken. */
static size_t replay_seeds(const char *pattern)
{
    glob_t seeds;
    FUZZ_REQUIRE(glob(pattern, 0, NULL, &seeds) == 0, "there is no seed %s", pattern);
    size_t stale = 0;
    for (size_t i = 0; i < seeds.gl_pathc; i++) {
        if (!replay(seeds.gl_pathv[i])) {
            fprintf(stderr, "That seed is refused. Mend it in tests/fuzz/seeds.\n");
            stale++;
        }
    }
    globfree(&seeds);
    return stale;
}

int main(int argc, char **argv)
{
    size_t stale = 0;
    for (int flag; (flag = getopt(argc, argv, "s:")) != -1;) {
        FUZZ_REQUIRE(flag == 's', "usage: %s [-s SEED_PATTERN] [FILE]...", argv[0]);
        stale += replay_seeds(optarg);
    }
    for (int i = optind; i < argc; i++)
        replay(argv[i]);
    return stale ? EXIT_FAILURE : EXIT_SUCCESS;
}
