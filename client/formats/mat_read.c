/* MATLAB's MAT-files, through matio. It is loaded on first use, so that no other command waits for HDF5. */
#include "client/formats/codecs.h"

#include <dlfcn.h>
#include <matio.h>

#define MAX_PATH_BYTES 512

#define MATIO_FUNCTIONS(X) \
    X(Mat_LogInitFunc)     \
    X(Mat_Open)            \
    X(Mat_Close)           \
    X(Mat_VarReadNextInfo) \
    X(Mat_VarRead)         \
    X(Mat_VarFree) X(Mat_VarGetNumberOfFields) X(Mat_VarGetStructFieldnames) X(Mat_VarGetStructFieldByIndex)

static struct {
#define DECLARE(name) __typeof__(name) *(name);
    MATIO_FUNCTIONS(DECLARE)
#undef DECLARE
    char warning[200]; /* matio's first; it may go on after one, and return data that it has not read */
} matio;

static void keep_warning(int level, char *message) /* NOLINT(readability-non-const-parameter): matio's type */
{
    if (level <= (MATIO_LOG_LEVEL_WARNING) && !matio.warning[0])
        snprintf(matio.warning, sizeof matio.warning, "%.*s", (int)strcspn(message, "\n"), message);
}

static lad_status load_matio(const lad_source *source)
{
    void *library = dlopen(LAD_MATIO_SONAME, RTLD_LAZY | RTLD_LOCAL);
#define FIND(name) &&(matio.name = (__typeof__(name) *)dlsym(library, #name))
    if (!(library MATIO_FUNCTIONS(FIND)))
        return LAD_REFUSE(source, "a MAT-file needs the library matio: %s", dlerror());
#undef FIND
    matio.warning[0] = '\0';
    matio.Mat_LogInitFunc("linalg", keep_warning);
    return LAD_OK;
}

static lad_status refuse_damaged(const lad_source *source)
{
    return LAD_REFUSE(source, "the MAT-file is truncated or damaged%s%s", matio.warning[0] ? ": " : "",
                      matio.warning);
}

/* Visits a variable or, if it is one struct, each of its fields as "name.field". Gives the one chosen, or
 * NULL. */
static matvar_t *visit(lad_variables *variables, const lad_source *source, matvar_t *variable,
                       const char *path)
{
    const bool is_struct = variable->class_type == MAT_C_STRUCT && variable->rank == 2 && variable->dims &&
                           variable->dims[0] == 1 && variable->dims[1] == 1 && variable->data;
    char *const *names = is_struct ? matio.Mat_VarGetStructFieldnames(variable) : NULL;
    if (!names)
        return lad_variables_visit(variables, source, lad_text_of(path)) ? variable : NULL;
    matvar_t *chosen = NULL;
    for (unsigned i = 0; i < matio.Mat_VarGetNumberOfFields(variable); i++) {
        matvar_t *field = matio.Mat_VarGetStructFieldByIndex(variable, i, 0);
        char longer[MAX_PATH_BYTES];
        if (!field || !names[i] || snprintf(longer, sizeof longer, "%s.%s", path, names[i]) >= MAX_PATH_BYTES)
            continue;
        field = visit(variables, source, field, longer);
        chosen = field ? field : chosen;
    }
    return chosen;
}

static bool dtype_of(enum matio_types type, lad_dtype *dtype)
{
    static const struct {
        enum matio_types type;
        lad_dtype dtype;
    } types[] = {{MAT_T_DOUBLE, LAD_F64}, {MAT_T_SINGLE, LAD_F32}, {MAT_T_INT8, LAD_I8},
                 {MAT_T_INT16, LAD_I16},  {MAT_T_INT32, LAD_I32},  {MAT_T_INT64, LAD_I64},
                 {MAT_T_UINT8, LAD_U8},   {MAT_T_UINT16, LAD_U16}, {MAT_T_UINT32, LAD_U32},
                 {MAT_T_UINT64, LAD_U64}};
    for (size_t i = 0; i < LAD_COUNT_OF(types); i++) {
        *dtype = types[i].dtype;
        if (types[i].type == type)
            return true;
    }
    return false;
}

/* matio keeps the real and the imaginary parts apart, in the type that the file stores. */
typedef struct values {
    lad_tensor re, im;
    bool is_logical;
} values;

static values values_of(const matvar_t *variable, lad_dtype stored, void *data)
{
    const mat_complex_split_t *parts =
        data && variable->isComplex ? data : &(mat_complex_split_t){.Re = data};
    return (values){
        {.dtype = stored, .data = parts->Re}, {.dtype = stored, .data = parts->Im}, variable->isLogical};
}

static lad_number value_at(const values *from, int64_t i)
{
    lad_number value = lad_element_get(&from->re, i);
    if (from->im.data)
        value.im = lad_element_get(&from->im, i).re;
    return from->is_logical ? (lad_number){.re = value.re != 0} : value;
}

static lad_status take_sparse(const lad_source *source, const matvar_t *variable, lad_dtype stored,
                              lad_array *array)
{
    const mat_sparse_t *sparse = variable->data;
    const int64_t columns = array->tensor.shape[1];
    if (!sparse || array->tensor.rank != 2 || sparse->njc != columns + 1 || !sparse->jc || sparse->jc[0] != 0)
        return refuse_damaged(source);
    const values from = values_of(variable, stored, sparse->data);
    const uint32_t count = sparse->jc[columns];
    if (count > sparse->nir || count > sparse->ndata || (count > 0 && (!from.re.data || !sparse->ir)))
        return refuse_damaged(source);
    LAD_TRY(lad_array_reserve_entries(array, count, source->options->max_bytes, source->err));
    for (int64_t column = 0; column < columns; column++) {
        if (sparse->jc[column + 1] < sparse->jc[column] || sparse->jc[column + 1] > count)
            return refuse_damaged(source);
        for (int64_t i = sparse->jc[column]; i < sparse->jc[column + 1]; i++)
            LAD_TRY(lad_array_add_entry(array, sparse->ir[i], column, value_at(&from, i), source->err));
    }
    return LAD_OK;
}

static lad_status take_dense(const lad_source *source, const matvar_t *variable, lad_dtype stored,
                             lad_array *array)
{
    lad_tensor *tensor = &array->tensor;
    LAD_TRY(lad_tensor_allocate(tensor, source->options->max_bytes, source->err));
    const int64_t count = lad_tensor_elements(tensor);
    const values from = values_of(variable, stored, variable->data);
    if (count > 0 && (!from.re.data || variable->nbytes / lad_dtype_bytes(stored) < (size_t)count))
        return refuse_damaged(source);
    if (count > 0 && stored == tensor->dtype)
        memcpy(tensor->data, from.re.data, lad_tensor_size(tensor));
    for (int64_t i = 0; i < count && stored != tensor->dtype; i++)
        lad_element_set(tensor, i, value_at(&from, i), NULL);
    return lad_array_from_fortran_order(array, source->err);
}

static lad_status take_variable(const lad_source *source, const matvar_t *variable, lad_array *array)
{
    const bool is_sparse = variable->class_type == MAT_C_SPARSE;
    if (variable->class_type == MAT_C_EMPTY)
        return LAD_REFUSE(source, "matio cannot tell the variable's class; save it again with -v7");
    if (variable->class_type < MAT_C_SPARSE || variable->class_type > MAT_C_UINT64)
        return LAD_REFUSE(source,
                          "the variable is not an array of numbers, but text, a cell array or the like");
    if (variable->rank > LAD_MAX_RANK)
        return LAD_REFUSE_RANK(source);
    lad_dtype stored;
    if (matio.warning[0] || !dtype_of(variable->data_type, &stored) || !variable->dims)
        return refuse_damaged(source);
    lad_tensor *tensor = &array->tensor;
    *tensor =
        (lad_tensor){.dtype = is_sparse && stored != LAD_F32 ? LAD_F64 : stored, .rank = variable->rank};
    if (variable->isComplex)
        tensor->dtype = tensor->dtype == LAD_F32 ? LAD_C64 : LAD_C128;
    if (variable->isLogical)
        tensor->dtype = LAD_BOOL;
    for (int axis = 0; axis < tensor->rank; axis++)
        tensor->shape[axis] = (int64_t)variable->dims[axis];
    return is_sparse ? take_sparse(source, variable, stored, array)
                     : take_dense(source, variable, stored, array);
}

enum { HEADER_BYTES = 128, VERSION_AT = 124, ENDIANNESS_AT = 126, TAG_BYTES = 8, MAX_DEPTH = 64 };

/* Before version 7.3 a MAT-file is a header and a row of elements, each with a tag of its type and size. */
typedef struct element {
    uint32_t type;
    lad_text data;
    bool swapped;
} element;

bool lad_is_mat(const lad_bytes *bytes)
{
    const char *marks[] = {"\0\1IM", "\1\0MI", "\0\2IM", "\2\0MI"};
    for (size_t i = 0; bytes->size >= HEADER_BYTES && i < LAD_COUNT_OF(marks); i++)
        if (memcmp(bytes->data + VERSION_AT, marks[i], 4) == 0)
            return true;
    return false;
}

static uint32_t word_at(const element *in, size_t index)
{
    uint32_t word;
    memcpy(&word, in->data.data + 4 * index, sizeof word);
    return in->swapped ? __builtin_bswap32(word) : word;
}

/* Takes the first element out of another's data. A small one shares eight bytes with its tag. */
static bool take_element(element *from, element *taken)
{
    if (from->data.size < TAG_BYTES)
        return false;
    const uint32_t first = word_at(from, 0), small_size = first >> 16;
    const size_t start = small_size ? 4 : TAG_BYTES, size = small_size ? small_size : word_at(from, 1);
    if (size > from->data.size - start)
        return false;
    *taken = (element){first & 0xffff, {from->data.data + start, size}, from->swapped};
    size_t step = taken->type == MAT_T_COMPRESSED ? start + size : (start + size + 7) / 8 * 8;
    step = step < from->data.size ? step : from->data.size;
    from->data = (lad_text){from->data.data + step, from->data.size - step};
    return true;
}

/* A dense array has flags, sizes, a name, and as many numbers as the sizes say, twice if it is complex. */
static bool is_consistent(element matrix, int depth)
{
    lad_dtype stored;
    element flags, sizes, part;
    if (matrix.data.size == 0)
        return true;
    if (depth > MAX_DEPTH || !take_element(&matrix, &flags) || flags.data.size < 4 ||
        !take_element(&matrix, &sizes) || !take_element(&matrix, &part))
        return false;
    const uint32_t class = word_at(&flags, 0) & 0xff;
    if (class < MAT_C_DOUBLE || class > MAT_C_UINT64) {
        while (class == MAT_C_STRUCT && take_element(&matrix, &part))
            if (part.type == MAT_T_MATRIX && !is_consistent(part, depth + 1))
                return false;
        return true;
    }
    double count = 1;
    for (size_t axis = 0; axis < sizes.data.size / 4; axis++)
        count *= word_at(&sizes, axis);
    for (int parts = word_at(&flags, 0) & MAT_F_COMPLEX ? 2 : 1; parts > 0; parts--)
        if (!take_element(&matrix, &part) || !dtype_of((enum matio_types)part.type, &stored) ||
            (double)part.data.size != count * (double)lad_dtype_bytes(stored))
            return false;
    return matrix.data.size == 0;
}

static lad_status check_variable(element variable, size_t max_bytes, lad_error *err)
{
    lad_bytes plain = {0};
    lad_status status = LAD_OK;
    bool whole = true;
    if (variable.type == MAT_T_COMPRESSED) {
        status = lad_bytes_inflate(variable.data, max_bytes, &plain, err);
        whole = take_element(&(element){0, {plain.data, plain.size}, variable.swapped}, &variable);
    }
    if (status == LAD_OK && !(whole && is_consistent(variable, 0)))
        status =
            LAD_FAIL(err, LAD_INVALID_ARGUMENT,
                     "the variable's data does not match its sizes: the file is damaged, or this is a sparse "
                     "logical matrix, which Octave saves rightly only as text");
    lad_bytes_free(&plain);
    return status;
}

/* matio accepts a file that is cut off, does not verify the checksum of compressed data, and reads as many
 * numbers as an array's sizes say, whatever is there. So this checks that the file is whole, and that its
 * variable at this position, if there is one, is sound. */
static lad_status check_file(const lad_source *source, const lad_bytes *bytes, int64_t variable)
{
    element file = {
        0, {bytes->data + HEADER_BYTES, bytes->size - HEADER_BYTES}, bytes->data[ENDIANNESS_AT] == 'M'};
    if (bytes->data[VERSION_AT + !file.swapped] == MAT_FT_MAT73 >> 8)
        return LAD_OK;
    for (int64_t i = 0; file.data.size > 0; i++) {
        element next;
        if (!take_element(&file, &next))
            return LAD_REFUSE(source, "the MAT-file is truncated");
        if (i == variable)
            LAD_TRY(check_variable(next, source->options->max_bytes, source->err));
    }
    return LAD_OK;
}

/* Finds the variable by the descriptions, so that no other's data is read. The caller frees *holder, which
 * describes that variable or the struct that it is in. */
static lad_status choose(const lad_source *source, const lad_bytes *bytes, mat_t *file, matvar_t **holder)
{
    lad_variables variables = {0};
    int64_t position = -1;
    matvar_t *next;
    for (int64_t i = 0; (next = matio.Mat_VarReadNextInfo(file)); i++) {
        /* What has no name is MATLAB's own store of objects. */
        const bool chosen = next->name && next->name[0] && visit(&variables, source, next, next->name);
        matio.Mat_VarFree(chosen ? *holder : next);
        *holder = chosen ? next : *holder;
        position = chosen ? i : position;
    }
    /* A warning about another variable is no reason to refuse the one that was named. */
    if (matio.warning[0] && !(variables.found && source->options->variable))
        return refuse_damaged(source);
    matio.warning[0] = '\0';
    LAD_TRY(lad_variables_check(&variables, source));
    return check_file(source, bytes, position);
}

lad_status lad_mat_read(const lad_source *source, lad_bytes *bytes, lad_array *array)
{
    LAD_TRY(check_file(source, bytes, -1));
    LAD_TRY(load_matio(source));
    mat_t *file = matio.Mat_Open(source->name, MAT_ACC_RDONLY);
    if (!file)
        return refuse_damaged(source);
    matvar_t *description = NULL, *holder = NULL;
    lad_status status = choose(source, bytes, file, &description);
    lad_bytes_free(bytes);
    if (status == LAD_OK && description) {
        holder = matio.Mat_VarRead(file, description->name);
        const matvar_t *variable =
            holder ? visit(&(lad_variables){0}, source, holder, description->name) : NULL;
        status = variable ? take_variable(source, variable, array) : refuse_damaged(source);
    }
    matio.Mat_VarFree(holder);
    matio.Mat_VarFree(description);
    matio.Mat_Close(file);
    return status;
}
