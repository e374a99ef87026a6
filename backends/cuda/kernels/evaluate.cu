/* EVALUATE: one kernel that interprets the program, and reduces or stores what that gives. A thread takes
 * each step on several elements, which shares the cost of decoding it. Inputs are read where they are used,
 * and a step's result goes straight to the next, so only what is used later than that passes through memory.
 */
#include "backends/cuda/kernels/reduce.cuh"
#include "backends/cuda/kernels/steps.cuh"

using namespace lad;

namespace
{

/* In place of a slot: the result of the step before; and an operand or a result that is not needed. */
enum { PREVIOUS = LAD_SLOT_COUNT, NOTHING };

/* A thread's registers stay well within the kibibyte of stack that the driver has always set aside for it. */
template <tier TIER> struct sizes {
    static constexpr bool WIDE = TIER == tier::COMPLEX;
    static constexpr int DEPTH = WIDE ? 1 : 4, REGISTERS = WIDE ? LAD_MAX_REGISTERS : 16;
};

struct instruction {
    lad_program_step step;
    bool is_costly;
};

struct machine {
    int step_count;
    lad_dtype dtype;
    instruction steps[LAD_MAX_STEPS];
    uint64_t constants[LAD_MAX_CONSTANTS][2];
    lad_program_input in[LAD_MAX_EXPRESSION_INPUTS];
};
static_assert(sizeof(machine) + sizeof(reduce_plan) <= 4096, "the limit on a kernel's arguments");

/* A thread's elements: those at `positions` in the reduced dimensions of one result. */
template <tier TIER> struct interpreter {
    static constexpr bool WIDE = sizes<TIER>::WIDE;
    static constexpr int N = sizes<TIER>::DEPTH;
    using stored = std::conditional_t<WIDE, c128, uint64_t>;

    const machine &m;
    const reduce_plan &p;
    int64_t result;
    const int64_t (&positions)[N];
    stored (&registers)[sizes<TIER>::REGISTERS][N];

    LAD_DEVICE void fetch(word128 (&x)[N], int slot, int bytes, const word128 (&previous)[N]) const
    {
        if (slot < LAD_FIRST_CONSTANT) {
            const int64_t index[1] = {result};
            int64_t start[1] = {}, offsets[N];
            p.kept.add_offsets(index, m.in[slot].kept_stride, start);
#pragma unroll
            for (int i = 0; i < N; i++)
                offsets[i] = start[0];
            p.reduced.add_offsets(positions, m.in[slot].reduced_stride, offsets);
            return get_words<WIDE>(x, m.in[slot].data, offsets, bytes);
        }
#pragma unroll
        for (int i = 0; i < N; i++) {
            if (slot >= PREVIOUS)
                x[i] = previous[i];
            else if (slot >= LAD_FIRST_REGISTER)
                x[i] = word_of(registers[slot - LAD_FIRST_REGISTER][i]);
            else
                x[i] = {m.constants[slot - LAD_FIRST_CONSTANT][0], m.constants[slot - LAD_FIRST_CONSTANT][1]};
        }
    }

    LAD_DEVICE void run(word128 (&values)[N]) const
    {
#pragma unroll 1
        for (int s = 0; s < m.step_count; s++) {
            const lad_program_step step = m.steps[s].step;
            const int bytes = bytes_of((lad_dtype)step.dtype);
            word128 x[N], y[N];
            fetch(x, step.in[0], bytes, values);
            fetch(y, step.in[1], bytes, values);
            if (step.function == LAD_FN_WHERE) {
                word128 mask[N];
                fetch(mask, step.in[2], 1, values);
#pragma unroll
                for (int i = 0; i < N; i++)
                    x[i] = mask[i].low ? x[i] : y[i];
            } else {
                apply_step<TIER>((lad_function)step.function, (lad_dtype)step.dtype,
                                 (lad_dtype)step.out_dtype, m.steps[s].is_costly, x, y);
            }
#pragma unroll
            for (int i = 0; i < N; i++) {
                values[i] = {x[i].low, WIDE ? x[i].high : 0};
                if (step.out != NOTHING)
                    registers[step.out - LAD_FIRST_REGISTER][i] = value_in<stored>(values[i]);
            }
        }
    }
};

template <bool WIDE>
LAD_DEVICE void include_word(partial &sum, const reduce_plan &p, lad_dtype dtype, word128 word, int64_t place,
                             c128 centre)
{
    const method how = p.by.how;
    const int bytes = bytes_of(dtype);
    if (how == method::NONE) {
        WIDE ? put_word(p.out, place, bytes, word) : put_bits(p.out, place, bytes, word.low);
    } else if (how == method::EXTREME) {
        const int64_t bits = dtype == LAD_BOOL ? word.low != 0 : (int64_t)extended(word.low, bytes, true);
        const int64_t key = LAD_ORDER_KEY(int64_t, p.by.order, bits);
        include_key(sum, p.by.order, (int64_t)extended((uint64_t)key, bytes, true), place);
    } else if (dtype == LAD_I64) {
        include_whole(sum, how, word.low);
    } else if (WIDE && p.by.is_complex) {
        include_number(sum, how, number_in(word, dtype), centre);
    } else {
        include_number(sum, how, dtype == LAD_F32 ? value_in<float>(word) : value_in<double>(word), centre);
    }
}

template <tier TIER>
__global__ void __launch_bounds__(BLOCK, TIER == tier::CHEAP ? 3 : 2)
    evaluate_kernel(reduce_plan p, machine m)
{
    constexpr int N = sizes<TIER>::DEPTH;
    typename interpreter<TIER>::stored registers[sizes<TIER>::REGISTERS][N];
    reduce_shares(p, [&](partial &sum, const reduce_share &share) {
        for (int64_t first = share.first; first < p.reduced.count; first += N * share.step) {
            /* Those past the end repeat the first, and are dropped. */
            int64_t positions[N];
#pragma unroll
            for (int i = 0; i < N; i++)
                positions[i] = first + i * share.step < p.reduced.count ? first + i * share.step : first;
            word128 values[N] = {};
            interpreter<TIER>{m, p, share.result, positions, registers}.run(values);
#pragma unroll
            for (int i = 0; i < N; i++) {
                int64_t offsets[2] = {};
                if (p.by.how == method::NONE || p.by.order.gives_place)
                    p.reduced.locate(positions[i], offsets);
                if (i == 0 || positions[i] != first)
                    include_word<sizes<TIER>::WIDE>(sum, p, m.dtype, values[i], offsets[1], share.centre);
            }
        }
    });
}

/* Whether a step after the next one reads the result of step s. */
bool is_read_later(const lad_program &program, int s)
{
    const int slot = program.steps[s].out;
    for (int later = s + 2; later < program.step_count && program.steps[later - 1].out != slot; later++)
        for (const int operand : program.steps[later].in)
            if (operand == slot)
                return true;
    return false;
}

/* The mask of a WHERE moves to the last place. */
instruction instruction_of(const lad_program &program, int s)
{
    const lad_program_step &given = program.steps[s];
    const lad_function_facts facts = lad_function_facts_of((lad_function)given.function);
    instruction made = {
        given, LAD_IS_COSTLY(facts.effort, lad_dtype_in((lad_dtype)given.dtype, LAD_DTYPES_COMPLEX))};
    for (int i = 0; i < 3; i++) {
        const int slot = given.in[given.function == LAD_FN_WHERE ? (i + 1) % 3 : i];
        made.step.in[i] = i >= facts.inputs                           ? NOTHING
                          : s > 0 && slot == program.steps[s - 1].out ? PREVIOUS
                                                                      : slot;
    }
    if (!is_read_later(program, s))
        made.step.out = NOTHING;
    return made;
}

machine machine_of(const lad_evaluate_args &args, lad_dtype dtype)
{
    const lad_program &program = args.program;
    machine m = {};
    m.step_count = program.step_count;
    m.dtype = dtype;
    for (int s = 0; s < program.step_count; s++)
        m.steps[s] = instruction_of(program, s);
    for (int i = 0; i < program.constant_count; i++)
        memcpy(m.constants[i], program.constants[i], lad_dtype_bytes((lad_dtype)program.constant_dtypes[i]));
    for (int i = 0; i < program.input_count; i++) {
        if (args.reduces) {
            m.in[i] = args.in[i];
        } else {
            m.in[i].data = args.in[i].data;
            memcpy(m.in[i].reduced_stride, args.in[i].kept_stride, sizeof m.in[i].reduced_stride);
        }
    }
    return m;
}

/* Without a reduction, all elements count as those of one result, and their places are offsets in the output.
 */
reduce_plan plan_of_stores(const lad_reduce_args &over, int depth)
{
    const int64_t one[1] = {1};
    reduce_plan p = {};
    p.by.how = method::NONE;
    p.out = over.out;
    p.kept = indexer_of<2>(1, one, {one, one});
    p.reduced = indexer_of<2>(over.kept_rank, over.kept_shape, {over.out_stride, over.out_stride});
    p.shape = threads_for(pieces(p.reduced.count, depth));
    p.team_size = (int)p.shape.threads;
    p.width = 1;
    p.teams_are_contiguous = true;
    p.blocks = p.shape.blocks;
    p.splits = divisor_of(p.blocks);
    return p;
}

template <tier TIER> cudaError_t evaluate_in(cudaStream_t stream, const lad_call *call)
{
    const lad_evaluate_args &args = *call->evaluate;
    const reduce_plan p = args.reduces ? plan_reduction(args.over, call->dtype, call->workspace)
                                       : plan_of_stores(args.over, sizes<TIER>::DEPTH);
    LAD_TRY_LAUNCH(evaluate_kernel<TIER>, p.shape, stream, p, machine_of(args, call->dtype));
    return join_parts(stream, p, args.over, call->dtype);
}

} // namespace

size_t lad_kernel_evaluate_bytes(const lad_call *call)
{
    return call->evaluate->reduces ? reduction_bytes(call->evaluate->over, call->dtype) : 0;
}

cudaError_t lad_kernel_evaluate(cudaStream_t stream, const lad_call *call)
{
    const lad_program &program = call->evaluate->program;
    tier needed = program.register_count > sizes<tier::CHEAP>::REGISTERS ? tier::COMPLEX : tier::CHEAP;
    for (int s = 0; s < program.step_count; s++)
        needed = most(needed, tier_of(program.steps[s]));
    return needed == tier::CHEAP    ? evaluate_in<tier::CHEAP>(stream, call)
           : needed == tier::COSTLY ? evaluate_in<tier::COSTLY>(stream, call)
                                    : evaluate_in<tier::COMPLEX>(stream, call);
}
