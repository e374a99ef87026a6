#include "backends/ops/algebra/formula.h"

/* A part is computed beforehand if it is this many times smaller than a whole of this many elements, and
 * is itself no more than so many. */
#define HOISTED_RATIO 8
#define LEAST_HOISTING_WHOLE 16384
#define MOST_HOISTED_ELEMENTS 4194304

static void spread(const lad_view *view, int rank, lad_strided *at)
{
    *at = (lad_strided){.data = view->at.data, .constant = {view->at.constant[0], view->at.constant[1]}};
    for (int axis = 0; view->at.data && axis < view->rank; axis++)
        at->stride[rank - view->rank + axis] = view->shape[axis] == 1 ? 0 : view->at.stride[axis];
}

void lad_formula_bind(lad_formula *f, const lad_view *in)
{
    const int count = f->typed.program.input_count;
    f->rank = 0;
    for (int i = 0; i < count; i++)
        f->rank = in[i].rank > f->rank ? in[i].rank : f->rank;
    for (int axis = 0; axis < LAD_MAX_RANK; axis++)
        f->shape[axis] = 1;
    for (int i = 0; i < count; i++) {
        spread(&in[i], f->rank, &f->in[i]);
        for (int axis = 0; axis < in[i].rank; axis++)
            if (in[i].shape[axis] != 1)
                f->shape[f->rank - in[i].rank + axis] = in[i].shape[axis];
    }
}

void lad_formula_of(lad_formula *f, const lad_view *in)
{
    lad_program_start(&f->typed.program);
    f->typed.result = lad_program_add_input(&f->typed.program, in->dtype);
    lad_formula_bind(f, in);
}

void lad_formula_cast(lad_formula *f, lad_dtype dtype)
{
    const lad_dtype own = lad_slot_dtype(&f->typed, f->typed.result);
    if (own != dtype)
        f->typed.result = lad_program_add_step(&f->typed.program, LAD_FN_CAST, own, dtype, f->typed.result);
}

/* The elements of a slot that varies along those axes. */
static double elements_along(const lad_formula *f, uint32_t axes)
{
    double count = 1;
    for (int axis = 0; axis < f->rank; axis++)
        count *= axes >> axis & 1 ? (double)f->shape[axis] : 1;
    return count;
}

static uint32_t axes_of(const lad_formula *f, const lad_strided *in)
{
    uint32_t axes = 0;
    for (int axis = 0; axis < f->rank; axis++)
        axes |= (uint32_t)(in->stride[axis] != 0) << axis;
    return axes;
}

static void store_unhoisted(lad_exec *x, const lad_formula *f, const lad_view *out);

/* Computes a slot, and has the steps read it as a new input. */
static void hoist(lad_exec *x, lad_formula *f, int slot, uint32_t axes)
{
    lad_program *program = &f->typed.program;
    lad_tensor part = {.dtype = lad_slot_dtype(&f->typed, slot), .rank = f->rank};
    for (int axis = 0; axis < f->rank; axis++)
        part.shape[axis] = axes >> axis & 1 ? f->shape[axis] : 1;
    part.data = lad_exec_take(x, lad_tensor_elements(&part), lad_dtype_bytes(part.dtype));
    const lad_view view = lad_view_of(&part);
    const int result = f->typed.result;
    f->typed.result = slot;
    store_unhoisted(x, f, &view);
    f->typed.result = result;

    const int input = lad_program_add_input(program, part.dtype);
    spread(&view, f->rank, &f->in[input]);
    for (int i = 0; i < program->step_count; i++)
        for (int k = 0; k < 3; k++)
            program->steps[i].in[k] =
                program->steps[i].in[k] == slot ? (uint8_t)input : program->steps[i].in[k];
}

void lad_formula_hoist(lad_exec *x, lad_formula *f)
{
    const lad_program *program = &f->typed.program;
    const double whole = elements_along(f, UINT32_MAX);
    if (whole < LEAST_HOISTING_WHOLE || program->step_count < 2)
        return;
    uint32_t axes[LAD_SLOT_COUNT] = {0};
    for (int i = 0; i < program->input_count; i++)
        axes[i] = axes_of(f, &f->in[i]);
    for (int i = 0; i < program->step_count; i++) {
        const lad_program_step *step = &program->steps[i];
        axes[step->out] = axes[step->in[0]] | axes[step->in[1]] | axes[step->in[2]];
    }
    bool is_needed[LAD_SLOT_COUNT] = {0};
    is_needed[f->typed.result] = true;
    for (int i = program->step_count - 1; i >= 0; i--) {
        const lad_program_step *step = &program->steps[i];
        const double own = elements_along(f, axes[step->out]);
        if (!is_needed[step->out])
            continue;
        if (step->out != f->typed.result && own <= whole / HOISTED_RATIO && own <= MOST_HOISTED_ELEMENTS &&
            program->input_count < LAD_MAX_EXPRESSION_INPUTS)
            hoist(x, f, step->out, axes[step->out]);
        else
            is_needed[step->in[0]] = is_needed[step->in[1]] = is_needed[step->in[2]] = true;
    }
}

/* The state of turning a typed expression into a program. */
typedef struct compiler {
    const lad_formula *f;
    lad_program *program;
    int8_t last_use[LAD_SLOT_COUNT]; /* the step that reads the slot last, or -1 */
    int8_t moved[LAD_SLOT_COUNT];    /* its slot in the program, or -1 */
    uint8_t sources[LAD_MAX_EXPRESSION_INPUTS];
} compiler;
_Static_assert(LAD_SLOT_COUNT <= INT8_MAX && LAD_MAX_REGISTERS <= 64,
               "slots fit a byte, and registers a word");

static uint8_t moved_slot(compiler *c, int slot)
{
    const lad_typed_expression *typed = &c->f->typed;
    if (c->moved[slot] >= 0)
        return (uint8_t)c->moved[slot];
    int to;
    if (slot >= LAD_FIRST_CONSTANT || !c->f->in[slot].data) {
        to = lad_program_add_constant(c->program, lad_slot_dtype(typed, slot),
                                      slot >= LAD_FIRST_CONSTANT
                                          ? typed->program.constants[slot - LAD_FIRST_CONSTANT]
                                          : c->f->in[slot].constant);
    } else {
        to = lad_program_add_input(c->program, lad_slot_dtype(typed, slot));
        c->sources[to] = (uint8_t)slot;
    }
    c->moved[slot] = (int8_t)to;
    return (uint8_t)to;
}

static bool is_real_two(const lad_program *program, int slot, lad_dtype dtype)
{
    if (slot < LAD_FIRST_CONSTANT || slot >= LAD_FIRST_REGISTER || !lad_dtype_in(dtype, LAD_DTYPES_REAL))
        return false;
    uint64_t two[2] = {0};
    lad_number_store((lad_number){.re = 2}, dtype, two, NULL);
    return program->constants[slot - LAD_FIRST_CONSTANT][0] == two[0];
}

/* Leaves out what the result does not need, and uses a register again once its value has been read. A result
 * that is an input takes no step. */
static void compile_steps(compiler *c)
{
    const lad_typed_expression *typed = &c->f->typed;
    const lad_program *from = &typed->program;
    lad_program *program = c->program;
    lad_program_start(program);
    memset(c->last_use, -1, sizeof c->last_use);
    memset(c->moved, -1, sizeof c->moved);
    c->last_use[typed->result] = (int8_t)from->step_count;
    for (int i = from->step_count - 1; i >= 0; i--)
        for (int k = 0; k < 3 && c->last_use[from->steps[i].out] >= 0; k++)
            if (c->last_use[from->steps[i].in[k]] < 0)
                c->last_use[from->steps[i].in[k]] = (int8_t)i;

    uint64_t taken = 0;
    for (int i = 0; i < from->step_count; i++) {
        lad_program_step step = from->steps[i];
        if (c->last_use[step.out] < 0)
            continue;
        if (step.function == LAD_FN_POWER && is_real_two(from, step.in[1], step.dtype)) {
            step.function = LAD_FN_SQUARE;
            step.in[1] = step.in[0];
        }
        uint64_t freed = 0, unsuitable = 0;
        for (int k = 0; k < 3; k++) {
            const int slot = step.in[k];
            step.in[k] = moved_slot(c, slot);
            if (step.in[k] < LAD_FIRST_REGISTER || c->last_use[slot] != i)
                continue;
            const uint64_t bit = UINT64_C(1) << (step.in[k] - LAD_FIRST_REGISTER);
            freed |= bit;
            unsuitable |=
                lad_dtype_bytes(lad_slot_dtype(typed, slot)) == lad_dtype_bytes(step.out_dtype) ? 0 : bit;
        }
        taken &= ~freed;
        const int index = __builtin_ctzll(~(taken | unsuitable));
        taken |= UINT64_C(1) << index;
        program->register_count = index < program->register_count ? program->register_count : index + 1;
        c->moved[step.out] = (int8_t)(LAD_FIRST_REGISTER + index);
        step.out = (uint8_t)(LAD_FIRST_REGISTER + index);
        program->steps[program->step_count++] = step;
    }
    const lad_dtype dtype = lad_slot_dtype(typed, typed->result);
    const int result = moved_slot(c, typed->result);
    if (result >= LAD_FIRST_CONSTANT && result < LAD_FIRST_REGISTER)
        lad_program_add_step(program, LAD_FN_COPY, dtype, dtype, result);
}

/* Orders a set of dimensions by the first of the operands that has all of them. */
static int simplify_set(int rank, int64_t *shape, int count, int64_t **strides)
{
    for (int k = 0; k < count; k++) {
        bool has_all = true;
        for (int d = 0; d < rank; d++)
            has_all = has_all && (strides[k][d] != 0 || shape[d] == 1);
        if (has_all) {
            int64_t *const first = strides[0];
            strides[0] = strides[k];
            strides[k] = first;
            break;
        }
    }
    return lad_simplify_dimensions(rank, shape, count, strides);
}

void lad_formula_compile(const lad_formula *f, const lad_view *out, lad_evaluate_args *args)
{
    compiler c;
    c.f = f;
    c.program = &args->program;
    compile_steps(&c);
    const int count = args->program.input_count;
    lad_reduce_args *over = &args->over;
    int largest = 0;
    for (int i = 0; i < count; i++) {
        const lad_strided *in = &f->in[c.sources[i]];
        args->in[i] = (lad_program_input){.data = in->data};
        if (i > 0 &&
            elements_along(f, axes_of(f, in)) > elements_along(f, axes_of(f, &f->in[c.sources[largest]])))
            largest = i;
    }
    /* A formula is broadcast to the shape of an `out` that it is stored in. */
    for (int axis = 0, own = f->rank - out->rank; axis < out->rank; axis++, own++) {
        const bool is_reduced = args->reduces && out->shape[axis] == 1;
        const int d = is_reduced ? over->reduced_rank++ : over->kept_rank++;
        if (is_reduced) {
            over->reduced_shape[d] = f->shape[own];
        } else {
            over->kept_shape[d] = out->shape[axis];
            over->out_stride[d] = out->at.stride[axis];
        }
        for (int i = 0; own >= 0 && i < count; i++)
            (is_reduced ? args->in[i].reduced_stride : args->in[i].kept_stride)[d] =
                f->in[c.sources[i]].stride[own];
    }
    /* Places count the reduced elements in C order. Other reductions may merge dimensions in any order. */
    const bool gives_place = args->reduces && lad_reduction_gives_place(over->reduction);
    for (int64_t d = over->reduced_rank - 1, step = 1; gives_place && d >= 0;
         step *= over->reduced_shape[d--])
        over->place_stride[d] = step;

    int64_t *kept[LAD_MAX_EXPRESSION_INPUTS + 1], *along[LAD_MAX_EXPRESSION_INPUTS + 1];
    for (int i = 0; i < count; i++) {
        lad_program_input *in = &args->in[(largest + i) % count];
        kept[i + !args->reduces] = in->kept_stride;
        along[i] = in->reduced_stride;
    }
    kept[args->reduces ? count : 0] = over->out_stride;
    along[count] = over->place_stride;
    over->kept_rank = simplify_set(over->kept_rank, over->kept_shape, count + 1, kept);
    over->reduced_rank =
        simplify_set(over->reduced_rank, over->reduced_shape, count + (gives_place || count == 0), along);
    over->out = out->at.data;
    over->out_dtype = out->dtype;
    if (count > 0) {
        over->in = args->in[largest].data;
        memcpy(over->kept_stride, args->in[largest].kept_stride, sizeof over->kept_stride);
        memcpy(over->reduced_stride, args->in[largest].reduced_stride, sizeof over->reduced_stride);
    }
}

/* A device may have quicker code for one function than for a program. */
static void store_by_map(lad_exec *x, const lad_evaluate_args *args, lad_dtype dtype)
{
    const lad_program *program = &args->program;
    const lad_program_step step =
        program->step_count ? program->steps[0]
                            : (lad_program_step){LAD_FN_COPY, (uint8_t)dtype, (uint8_t)dtype, 0, {0}};
    lad_map_args map = {.function = step.function,
                        .out_dtype = dtype,
                        .input_count = lad_function_facts_of(step.function).inputs,
                        .rank = args->over.kept_rank,
                        .out.data = args->over.out};
    memcpy(map.shape, args->over.kept_shape, sizeof map.shape);
    memcpy(map.out.stride, args->over.out_stride, sizeof map.out.stride);
    for (int k = 0; k < map.input_count; k++) {
        const int slot = step.in[k];
        if (slot >= LAD_FIRST_CONSTANT) {
            memcpy(map.in[k].constant, program->constants[slot - LAD_FIRST_CONSTANT],
                   sizeof map.in[k].constant);
        } else {
            map.in[k].data = (void *)args->in[slot].data;
            memcpy(map.in[k].stride, args->in[slot].kept_stride, sizeof map.in[k].stride);
        }
    }
    lad_map_submit(x, step.dtype, &map);
}

static void store_unhoisted(lad_exec *x, const lad_formula *f, const lad_view *out)
{
    lad_evaluate_args args;
    args.reduces = false;
    args.over = (lad_reduce_args){0};
    lad_formula_compile(f, out, &args);
    if (args.program.step_count <= 1)
        store_by_map(x, &args, out->dtype);
    else
        lad_exec_call(x, (lad_call){.primitive = LAD_EVALUATE, .dtype = out->dtype, .evaluate = &args});
}

void lad_formula_store(lad_exec *x, lad_formula *f, const lad_view *out)
{
    if (lad_work_volume(out->rank, out->shape) == 0)
        return;
    const size_t mark = x->used;
    lad_formula_cast(f, out->dtype);
    lad_formula_hoist(x, f);
    store_unhoisted(x, f, out);
    x->used = mark;
}
