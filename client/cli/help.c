#include "client/cli/commands.h"
#include "client/cli/inputs.h"
#include "client/cli/op_flags.h"
#include "client/cli/results.h"

#include <ctype.h>

static const char overview[] =
    "Usage: linalg OP INPUT... [OPTION]... [-o OUTPUT]...\n"
    "       linalg COMMAND [ARGUMENT]...\n"
    "\n"
    "Runs dense linear algebra on a linalgd daemon. An input or output is a file (.npy, .mtx, .csv, .tsv or\n"
    ".txt, also with .gz), or @NAME for a tensor that the daemon keeps. Without -o the result is printed.\n"
    "An input may also be a table under any ending, or a file of NumPy (.npz), MATLAB (.mat) or Octave,\n"
    "in which FILE:NAME chooses a variable.\n"
    "\n"
    "Examples:\n"
    "  linalg solve A.mtx b.csv -o x.npy --verify\n"
    "  linalg cholesky A.mtx -o @L             keep the factor in the daemon\n"
    "  linalg cholesky-solve @L b.csv          use it, and print x\n"
    "  linalg svd A.npy -o u.npy -o s.csv -o vh.npy\n"
    "  linalg multiply @L 0.5 -o half.npy\n"
    "  linalg solve system.mat:A system.mat:b\n"
    "  linalg convert export.csv A.npy\n";

static const char closing[] =
    "\n"
    "\"linalg OP --help\" and \"linalg COMMAND --help\" list the options.\n"
    "\n"
    "Environment:\n"
    "  LINALGD_ADDRESS      unix:PATH, tcp:HOST:PORT or tls:HOST:PORT (your own daemon, then the system's)\n"
    "  LINALGD_TOKEN        your token, for TCP and TLS\n"
    "  LINALGD_CA           a PEM file of those who may vouch for a TLS daemon (the system's authorities)\n"
    "  LINALGD_CERTIFICATE  a PEM file with your certificate, in place of a token\n"
    "  LINALGD_KEY          its key, unless that is in the same file\n"
    "\n"
    "Exit status: 0 done, 1 the job or a file was refused, 2 wrong usage, 3 no daemon reached,\n"
    "130 interrupted.\n";

static const char about_bench[] =
    "Repeats one job on made-up inputs, and leaves nothing in the daemon. Inputs and outputs are sent with\n"
    "each job, or kept in the daemon, or in shared memory. Ctrl-C prints the figures so far. The exit\n"
    "status is 1 if any job failed.\n"
    "\n"
    "OP is cholesky by default, and may be followed by its own options. It is one of:";

static const char about_evaluate[] =
    "The expression has no operators or numbers: call the ops, and give each number as an input. Inputs "
    "keep\n"
    "their dtypes, and a dtype's name casts, as in f64(a) or bool(a). This counts the entries over 2:\n"
    "  linalg evaluate x.csv 2 --expression 'i64(greater(a, b))' --reduce sum\n";

enum { OPS_PER_LINE = 9 };

static void print_row(const char *term, const char *meaning)
{
    printf("  %-28s  %s\n", term, meaning);
}

static void print_overview(void)
{
    fputs(overview, stdout);
    puts("\nCommands:");
    for (const cli_command *command = cli_commands; command->name; command++)
        printf("  %s %-*s  %s\n", command->name, 23 - (int)strlen(command->name), command->operands,
               command->summary);
    puts("\nOps:");
    for (size_t i = 0; i < lad_op_count; i++)
        printf("  %-24s  %s\n", CLI_DASHED(lad_ops[i].name), lad_ops[i].summary);
    fputs(closing, stdout);
}

static void print_upper(const char *before, const char *name, const char *after)
{
    fputs(before, stdout);
    for (; *name; name++)
        putchar(toupper((unsigned char)*name));
    fputs(after, stdout);
}

static void print_op_usage(const lad_op *op)
{
    printf("Usage: linalg %s", CLI_DASHED(op->name));
    for (int i = 0; i < op->named_inputs; i++) {
        const bool optional = i >= op->min_inputs;
        print_upper(optional ? " [" : " ", op->inputs[i].name, optional ? "]" : "");
    }
    fputs(op->max_inputs > op->named_inputs ? "..." : "", stdout);
    for (const lad_option *const *row = op->options; *row; row++)
        if ((*row)->required)
            printf(" %s", cli_option_describe(*row).text);
    const lad_op_form *form = lad_op_form_of(op, &lad_default_options);
    for (int i = 0; i < form->output_count; i++)
        print_upper(i ? " -o " : " [OPTION]... [-o ", form->outputs[i].name, "");
    puts("]");
}

static void print_op(const lad_op *op)
{
    print_op_usage(op);
    printf("\n%s\n\n", op->summary);
    if (op->max_inputs > 0)
        puts("An input is a file or @NAME.");
    for (int i = 0; i < op->named_inputs; i++)
        if (cli_takes_number(&op->inputs[i]))
            print_upper(
                "", op->inputs[i].name,
                op->inputs[i].dtype == LAD_AS_INDEX
                    ? " may also be a whole number. Indices count from 0, or from the end if negative.\n"
                    : " may also be a number, such as -2.5 or 1+2j.\n");
    if (!strcmp(op->name, "evaluate"))
        fputs(about_evaluate, stdout);
    if (cli_op_pads(op))
        puts("For one matrix, only the part that counts is printed or written, without the zeros.");
    if (op->failure != LAD_OK)
        puts("The default is --check.");
    fputs("Dtypes:", stdout);
    for (int dtype = 0; dtype < LAD_DTYPE_COUNT; dtype++)
        if (lad_dtype_in((lad_dtype)dtype, op->dtypes))
            printf(" %s", lad_dtype_name((lad_dtype)dtype));
    puts("\n");
}

static void print_command(const cli_command *command)
{
    printf("Usage: linalg %s %s%s[OPTION]...\n\n%s\n\n", command->name, command->operands,
           *command->operands ? " " : "", command->summary);
    if (!(command->traits & CLI_LOADS))
        return;
    fputs(about_bench, stdout);
    for (size_t i = 0, listed = 0; i < lad_op_count; i++)
        if (lad_ops[i].batched)
            printf("%s%s", listed++ % OPS_PER_LINE ? " " : "\n    ", CLI_DASHED(lad_ops[i].name));
    puts("\n");
}

void cli_print_help(const cli_invocation *call)
{
    if (!call->command) {
        print_overview();
        return;
    }
    if (call->command == &cli_op_command)
        print_op(call->op);
    else
        print_command(call->command);
    puts("Options:");
    for (const lad_option *const *row = call->op ? call->op->options : NULL; row && *row; row++)
        print_row(cli_option_describe(*row).text, (*row)->help);
    for (const cli_flag *flag = cli_flags; flag->name; flag++) {
        char term[64], letter[8] = "";
        if (flag->letter)
            snprintf(letter, sizeof letter, "-%c, ", flag->letter);
        snprintf(term, sizeof term, "%s--%s %s", letter, flag->name, flag->value ? flag->value : "");
        if (flag->trait & cli_traits(call))
            print_row(term, flag->help);
    }
}
