#include "bench/options.h"

#include <errno.h>
#include <fnmatch.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define QUICK_PACE 0.005
#define MAX_PACE 1000

static const char usage[] =
    "Usage: linalgd_bench [OPTION]...\n"
    "Starts a private daemon, and times it against direct library calls, bare sockets and peers.\n"
    "\n"
    "  --only NAME             run these rows, such as cpu, cpu.kept or '*.matmul'; may repeat\n"
    "  --list                  print the rows' names\n"
    "  --quick                 tiny sizes: checks results, and the times mean nothing\n"
    "  --need-gpu              fail without a GPU, instead of leaving its rows out\n"
    "  --pace FACTOR           spend this many times as long on each row (1)\n"
    "  --details FILE          also write every race's figures there, as CSV\n"
    "  --dtype DTYPE           of the sweep of routines: f32, f64, c64 or c128 (f64)\n"
    "  --cuda-module PATH      in place of linalgd_cuda.so\n"
    "  --cuda-contenders PATH  in place of linalgd_bench_cuda.so\n"
    "  --python PROGRAM        the one that has the peers (python3); rows of absent ones are skipped\n"
    "\n"
    "Exit status: 0 all results are right (goals met or not), 1 a row failed, 2 wrong usage.\n";

static _Noreturn void refuse(const char *what, const char *value)
{
    fprintf(stderr, "linalgd_bench: %s: '%s'\n", what, value);
    exit(BENCH_EXIT_USAGE);
}

static const char *module_path(char path[PATH_MAX], const char *file)
{
    const ssize_t length = readlink("/proc/self/exe", path, PATH_MAX);
    char *slash = length > 0 ? memrchr(path, '/', (size_t)length) : NULL;
    if (!slash)
        return file;
    snprintf(slash, (size_t)(path + PATH_MAX - slash), "/../%s/%s", BENCH_MODULE_DIR, file);
    return path;
}

static const char *existing_path(char path[PATH_MAX], const char *given)
{
    if (!realpath(given, path))
        refuse("no such module", given);
    return path;
}

static FILE *create_details(const char *path)
{
    FILE *file = fopen(path, "we");
    if (!file || fputs(BENCH_DETAILS_HEADER, file) < 0 || fflush(file) != 0)
        refuse(strerror(errno), path);
    return file;
}

static double parse_pace(const char *text)
{
    char *end;
    const double pace = strtod(text, &end);
    if (*end || !(pace > 0 && pace <= MAX_PACE))
        refuse("--pace takes a number above 0 and up to 1000", text);
    return pace;
}

static lad_dtype parse_dtype(const char *text)
{
    lad_dtype dtype;
    if (!lad_dtype_parse(lad_text_of(text), &dtype) || !lad_dtype_in(dtype, LAD_DTYPES_LAPACK))
        refuse("--dtype takes f32, f64, c64 or c128", text);
    return dtype;
}

bench_options bench_options_parse(int argc, char **argv)
{
    static const struct option known[] = {{"only", required_argument, NULL, 'o'},
                                          {"list", no_argument, NULL, 'l'},
                                          {"quick", no_argument, NULL, 'q'},
                                          {"need-gpu", no_argument, NULL, 'g'},
                                          {"pace", required_argument, NULL, 'p'},
                                          {"details", required_argument, NULL, 'f'},
                                          {"dtype", required_argument, NULL, 'd'},
                                          {"cuda-module", required_argument, NULL, 'm'},
                                          {"cuda-contenders", required_argument, NULL, 'c'},
                                          {"python", required_argument, NULL, 'y'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    static char module[PATH_MAX], contenders[PATH_MAX], script[PATH_MAX], client[PATH_MAX];
    bench_options options = {.context = {.cuda_module = module_path(module, "linalgd_cuda.so"),
                                         .cuda_contenders = module_path(contenders, "linalgd_bench_cuda.so"),
                                         .python = "python3",
                                         .peer_script = module_path(script, "linalgd_bench_peers/peer.py"),
                                         .client_program = module_path(client, "linalgd_bench_client"),
                                         .pace = 1,
                                         .sweep_dtype = LAD_F64}};
    for (int option; (option = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
        switch (option) {
        case 'o':
            if (options.only_count == BENCH_MAX_PATTERNS)
                refuse("--only is given too often", optarg);
            options.only[options.only_count++] = optarg;
            break;
        case 'l':
            options.list = true;
            break;
        case 'q':
            options.context.quick = true;
            break;
        case 'g':
            options.need_gpu = true;
            break;
        case 'p':
            options.context.pace = parse_pace(optarg);
            break;
        case 'f':
            options.context.details = create_details(optarg);
            break;
        case 'd':
            options.context.sweep_dtype = parse_dtype(optarg);
            break;
        case 'm':
            options.context.cuda_module = existing_path(module, optarg);
            options.module_given = options.need_gpu = true;
            break;
        case 'c':
            options.context.cuda_contenders = existing_path(contenders, optarg);
            break;
        case 'y':
            options.context.python = optarg;
            break;
        case 'h':
            fputs(usage, stdout);
            exit(EXIT_SUCCESS);
        default:
            fputs(usage, stderr);
            exit(BENCH_EXIT_USAGE);
        }
    }
    if (optind < argc)
        refuse("unexpected argument", argv[optind]);
    if (options.context.quick)
        options.context.pace *= QUICK_PACE;
    return options;
}

bool bench_pattern_takes(const char *pattern, const char *name)
{
    const size_t length = strlen(pattern);
    return fnmatch(pattern, name, 0) == 0 || (strncmp(pattern, name, length) == 0 && name[length] == '.');
}
