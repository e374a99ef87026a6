/* The choice among MAP's kernels. The cheap functions of LAPACK's dtypes, which the composed ops use, have
 * kernels of their own. Other formulas run as programs of one step. */
#include "backends/cuda/kernels/map.cuh"

#include "backends/cuda/kernels/formulas.cuh"

using namespace lad;

namespace
{

template <class T> struct cheap_formula {
    static constexpr int INPUTS = 2, DEPTH = sizeof(T) > 8 ? 2 : 4;
    lad_function function;
    void *out;
    input<T> xs, ys;

    LAD_DEVICE pair<T> load(const int64_t *offsets) const
    {
        return {xs.at(offsets[0]), ys.at(offsets[1])};
    }

    LAD_DEVICE void store(int64_t offset, pair<T> in) const
    {
        const auto use = [&](auto formula) { put(out, offset, formula(in.x, in.y)); };
        if constexpr (is_complex<T>)
            with_complex_formula<T, false>(function, use);
        else
            with_real_formula<T, false>(function, use);
    }
};

cudaError_t map_as_program(cudaStream_t stream, lad_dtype dtype, const lad_map_args &map)
{
    lad_evaluate_args args = {};
    args.over.out_dtype = map.out_dtype;
    args.over.out = map.out.data;
    args.over.kept_rank = map.rank;
    args.over.reduced_rank = 1;
    args.over.reduced_shape[0] = 1;
    memcpy(args.over.kept_shape, map.shape, sizeof map.shape);
    memcpy(args.over.out_stride, map.out.stride, sizeof map.out.stride);

    lad_program &program = args.program;
    program.step_count = program.register_count = 1;
    lad_program_step &step = program.steps[0];
    step = {(uint8_t)map.function, (uint8_t)dtype, (uint8_t)map.out_dtype, LAD_FIRST_REGISTER, {}};
    for (int i = 0; i < 3; i++) {
        if (i >= map.input_count) {
            step.in[i] = step.in[0];
        } else if (map.in[i].data) {
            step.in[i] = (uint8_t)program.input_count;
            args.in[program.input_count].data = map.in[i].data;
            memcpy(args.in[program.input_count].kept_stride, map.in[i].stride, sizeof map.in[i].stride);
            program.input_dtypes[program.input_count++] = dtype;
        } else {
            step.in[i] = (uint8_t)(LAD_FIRST_CONSTANT + program.constant_count);
            memcpy(program.constants[program.constant_count], map.in[i].constant, sizeof map.in[i].constant);
            program.constant_dtypes[program.constant_count++] = dtype;
        }
    }
    lad_call call = {};
    call.dtype = map.out_dtype;
    call.evaluate = &args;
    return lad_kernel_evaluate(stream, &call);
}

} // namespace

cudaError_t lad_kernel_map(cudaStream_t stream, const lad_call *call)
{
    const lad_map_args &args = *call->map;
    const lad_dtype dtype = call->dtype;
    const bool is_complex = lad_dtype_in(dtype, LAD_DTYPES_COMPLEX), crosses = crossing_dimension(args) >= 0;
    if (args.function == LAD_FN_COPY || args.function == LAD_FN_WHERE)
        return map_moves(stream, dtype, args);
    if (args.function == LAD_FN_CAST)
        return map_cast(stream, dtype, args);
    if (args.function == LAD_FN_CONJ && crosses)
        return map_transposing(stream, lad_dtype_bytes(dtype), args, is_complex);
    if (!lad_dtype_in(dtype, LAD_DTYPES_LAPACK) ||
        LAD_IS_COSTLY(lad_function_facts_of(args.function).effort, is_complex))
        return map_as_program(stream, dtype, args);
    return with_type(dtype, [&](auto zero) {
        using T = decltype(zero);
        const cheap_formula<T> operation = {args.function, args.out.data, input_of<T>(args, 0),
                                            input_of<T>(args, 1)};
        return crosses ? launch_tiled_map(stream, args, operation) : launch_map(stream, args, operation);
    });
}
