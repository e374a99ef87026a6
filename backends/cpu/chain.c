#include "backends/cpu/chain.h"

#include "backends/cpu/prefetch.h"

/* A block has this many vectors. */
#define VECTORS INT64_C(8)
#define BYTES_AHEAD 1024

enum { NONE, LOAD, STORE, ADD, SUBTRACT, SUBTRACT_FROM, MULTIPLY, DIVIDE, DIVIDE_INTO, SQUARE, NEGATE, ABS };

/* What a step does to the block in hand, which is its first operand or else its second. */
static int operation_of(const lad_program_step *step, bool holds_first)
{
    switch (lad_dtype_in(step->dtype, LAD_DTYPES_REAL) ? step->function : LAD_FN_COUNT) {
    case LAD_FN_ADD:
        return ADD;
    case LAD_FN_SUBTRACT:
        return holds_first ? SUBTRACT : SUBTRACT_FROM;
    case LAD_FN_MULTIPLY:
        return step->in[0] == step->in[1] ? SQUARE : MULTIPLY;
    case LAD_FN_DIVIDE:
        return holds_first ? DIVIDE : DIVIDE_INTO;
    case LAD_FN_SQUARE:
        return SQUARE;
    case LAD_FN_NEGATIVE:
        return NEGATE;
    case LAD_FN_ABS:
        return ABS;
    default:
        return NONE;
    }
}

/* Whether a step's result is read from its register, and not only by the next step while it is in hand. */
static bool must_be_stored(const lad_program *program, int at)
{
    const int slot = program->steps[at].out;
    for (int i = at + 1; i < program->step_count; i++) {
        const lad_program_step *step = &program->steps[i];
        const bool reads = step->in[0] == slot || step->in[1] == slot || step->in[2] == slot;
        if (reads && (i > at + 1 || (step->in[0] == step->in[1] && operation_of(step, true) < SQUARE)))
            return true;
        if (step->out == slot)
            break;
    }
    return false;
}

static void link_steps(const lad_program *program, int first, lad_cpu_chain *chain, lad_cpu_link *links)
{
    int count = 0, in_hand = -1;
    for (int i = first, end = first + chain->step_count; i < end; i++) {
        const lad_program_step *step = &program->steps[i];
        const bool holds_first = step->in[0] == in_hand || step->in[1] != in_hand;
        if (holds_first && step->in[0] != in_hand)
            links[count++] = (lad_cpu_link){LOAD, step->in[0]};
        links[count++] = (lad_cpu_link){(uint8_t)operation_of(step, holds_first), step->in[holds_first]};
        if (i == end - 1 || must_be_stored(program, i))
            links[count++] = (lad_cpu_link){STORE, step->out};
        in_hand = step->out;
    }
    chain->link_count = (uint8_t)count;
    uint64_t read = 0, written = 0;
    for (int i = 0; i < count; i++) {
        if (links[i].slot < LAD_FIRST_REGISTER || links[i].operation >= SQUARE)
            continue;
        const uint64_t bit = UINT64_C(1) << (links[i].slot - LAD_FIRST_REGISTER);
        written |= links[i].operation == STORE ? bit : 0;
        read |= bit & ~written;
    }
    chain->overwrites = (read & written) != 0;
}

void lad_cpu_find_chains(const lad_program *program, lad_cpu_chains *chains)
{
    memset(chains->at, 0, (size_t)program->step_count * sizeof *chains->at);
    for (int first = 0, links = 0, end; first < program->step_count; first = end + (end == first)) {
        const lad_program_step *steps = program->steps;
        for (end = first; end < program->step_count; end++)
            if (steps[end].dtype != steps[first].dtype || operation_of(&steps[end], true) == NONE)
                break;
        if (end - first < 2)
            continue;
        chains->at[first] =
            (lad_cpu_chain){.step_count = (uint8_t)(end - first), .first_link = (uint8_t)links};
        link_steps(program, first, &chains->at[first], &chains->links[links]);
        links += chains->at[first].link_count;
    }
}

/* A link with its slot's address. Every block reads a constant at the same place, so its mask is 0. */
typedef struct bound_link {
    char *data;
    int32_t mask;
    uint8_t operation;
    bool streams; /* it may come from memory, or go there */
} bound_link;

/* Takes the blocks from byte `first` to byte `end` through the links. */
typedef void block_loop(const bound_link *links, int count, int64_t first, int64_t end);

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are statements, types and attributes */
#define EACH(statement)                                                  \
    _Pragma("GCC unroll 8") for (int k = 0; k < VECTORS; k++) statement; \
    break
#define BLOCK_LOOP(name, attributes, real, word, bytes)                                         \
    attributes static void name(const bound_link *links, int count, int64_t first, int64_t end) \
    {                                                                                           \
        typedef real vector __attribute__((vector_size(bytes)));                                \
        typedef word words __attribute__((vector_size(bytes)));                                 \
        typedef real loose __attribute__((vector_size(bytes), aligned(4), may_alias));          \
        vector x[VECTORS] = {{0}};                                                              \
        for (int64_t at = first; at < end; at += VECTORS * (bytes)) {                           \
            for (const bound_link *link = links; link < links + count; link++) {                \
                loose *y = (loose *)(link->data + (at & link->mask));                           \
                if (link->streams)                                                              \
                    lad_cpu_prefetch((char *)y + BYTES_AHEAD, VECTORS * (bytes));               \
                switch (link->operation) {                                                      \
                case LOAD:                                                                      \
                    EACH(x[k] = y[k]);                                                          \
                case STORE:                                                                     \
                    EACH(y[k] = x[k]);                                                          \
                case ADD:                                                                       \
                    EACH(x[k] += y[k]);                                                         \
                case SUBTRACT:                                                                  \
                    EACH(x[k] -= y[k]);                                                         \
                case SUBTRACT_FROM:                                                             \
                    EACH(x[k] = y[k] - x[k]);                                                   \
                case MULTIPLY:                                                                  \
                    EACH(x[k] *= y[k]);                                                         \
                case DIVIDE:                                                                    \
                    EACH(x[k] /= y[k]);                                                         \
                case DIVIDE_INTO:                                                               \
                    EACH(x[k] = y[k] / x[k]);                                                   \
                case SQUARE:                                                                    \
                    EACH(x[k] *= x[k]);                                                         \
                case NEGATE:                                                                    \
                    EACH(x[k] = -x[k]);                                                         \
                default:                                                                        \
                    EACH(x[k] = (vector)((words)x[k] & ((word)-1 >> 1)));                       \
                }                                                                               \
            }                                                                                   \
        }                                                                                       \
    }
#define BLOCK_LOOPS(bytes, attributes)                              \
    BLOCK_LOOP(singles_##bytes, attributes, float, uint32_t, bytes) \
    BLOCK_LOOP(doubles_##bytes, attributes, double, uint64_t, bytes)
/* NOLINTEND(bugprone-macro-parentheses) */

BLOCK_LOOPS(16, )
#ifdef __x86_64__
BLOCK_LOOPS(32, __attribute__((target("avx2"))))
BLOCK_LOOPS(64, __attribute__((target("avx512f"))))
#endif

/* The loop with the widest vectors of which there is a whole block. */
static block_loop *choose_loop(bool is_single, int64_t bytes, int64_t *block)
{
#ifdef __x86_64__
    if (bytes >= (*block = VECTORS * 64) && __builtin_cpu_supports("avx512f"))
        return is_single ? singles_64 : doubles_64;
    if (bytes >= (*block = VECTORS * 32) && __builtin_cpu_supports("avx2"))
        return is_single ? singles_32 : doubles_32;
#endif
    *block = VECTORS * 16;
    return bytes < *block ? NULL : is_single ? singles_16 : doubles_16;
}

int64_t lad_cpu_run_chain(const lad_cpu_chains *chains, int step, lad_dtype dtype, const char *const *slots,
                          void *out, int64_t count)
{
    const lad_cpu_chain *chain = &chains->at[step];
    const int shift = dtype == LAD_F32 ? 2 : 3, last = chain->link_count - 1;
    const int64_t bytes = count << shift;
    int64_t block;
    block_loop *loop = choose_loop(dtype == LAD_F32, bytes, &block);
    if (!loop)
        return 0;
    bound_link bound[LAD_CPU_MAX_LINKS];
    bool overwrites = chain->overwrites;
    for (int i = 0; i < last; i++) {
        const lad_cpu_link link = chains->links[chain->first_link + i];
        const bool is_constant = link.slot >= LAD_FIRST_CONSTANT && link.slot < LAD_FIRST_REGISTER;
        bound[i] = (bound_link){(char *)slots[link.slot], is_constant ? 0 : -1, link.operation,
                                link.slot < LAD_FIRST_CONSTANT && link.operation < SQUARE};
        overwrites |= link.slot < LAD_FIRST_CONSTANT && bound[i].data == out;
    }
    bound[last] = (bound_link){out, -1, STORE, out != slots[chains->links[chain->first_link + last].slot]};
    const int64_t whole = bytes & -block;
    loop(bound, last + 1, 0, whole);
    if (whole == bytes || overwrites)
        return whole >> shift;
    /* The last block overlaps the one before, and writes some results again. */
    loop(bound, last + 1, bytes - block, bytes);
    return count;
}
