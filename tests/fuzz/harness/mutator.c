/* Mutates a stream of MessagePack values as a tree. Changing bytes alone would mostly break the framing, and
 * seldom give a tensor whose data still fit its shape. */
#include "protocol/tensor.h"
#include "tests/fuzz/harness/reference.h"

#include <math.h>

enum { MOST_VALUES = 256, MOST_NODES = 4096, MOST_STRING_BYTES = 300, MOST_DATA_BYTES = 16384 };

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

typedef struct tree {
    msgpack_zone zone;
    msgpack_object values[MOST_VALUES];
    msgpack_object root; /* an array of them */
    msgpack_object *nodes[MOST_NODES];
    size_t node_count;
    uint64_t dice;
} tree;

#define DRAW_FROM(tree, array) ((array)[fuzz_draw(&(tree)->dice, LAD_COUNT_OF(array))])

static void list_nodes(tree *all, msgpack_object *object)
{
    if (all->node_count < MOST_NODES)
        all->nodes[all->node_count++] = object;
    for (size_t i = 0; i < fuzz_child_count(object); i++) {
        /* Keys come in a quarter as often, since few changes to one leave a valid message. */
        const bool is_key = object->type == MSGPACK_OBJECT_MAP && i % 2 == 0;
        if (!is_key || fuzz_draw(&all->dice, 4) == 0)
            list_nodes(all, fuzz_child(object, i));
    }
}

static msgpack_object *any_node(tree *all)
{
    return all->nodes[fuzz_draw(&all->dice, all->node_count)];
}

/* Of that type, if one turns up. */
static msgpack_object *kindred_node(tree *all, msgpack_object_type type)
{
    msgpack_object *node = any_node(all);
    for (int tries = 0; tries < 20 && node->type != type; tries++)
        node = any_node(all);
    return node;
}

static void *allocate(tree *all, size_t bytes)
{
    void *memory = msgpack_zone_malloc(&all->zone, bytes + 1);
    FUZZ_REQUIRE(memory, "no memory to mutate");
    return memory;
}

static msgpack_object clone(tree *all, const msgpack_object *object)
{
    msgpack_object copy = *object;
    const size_t count = fuzz_child_count(object);
    if (object->type == MSGPACK_OBJECT_MAP)
        copy.via.map.ptr = allocate(all, count / 2 * sizeof(msgpack_object_kv));
    else if (object->type == MSGPACK_OBJECT_ARRAY)
        copy.via.array.ptr = allocate(all, count * sizeof(msgpack_object));
    for (size_t i = 0; i < count; i++)
        *fuzz_child(&copy, i) = clone(all, fuzz_child(object, i));
    return copy;
}

static msgpack_object integer(int64_t number)
{
    return (msgpack_object){number < 0 ? MSGPACK_OBJECT_NEGATIVE_INTEGER : MSGPACK_OBJECT_POSITIVE_INTEGER,
                            {.i64 = number}};
}

static msgpack_object any_integer(tree *all)
{
    const uint64_t power = (uint64_t)1 << fuzz_draw(&all->dice, 64);
    const uint64_t near = power + fuzz_draw(&all->dice, 3) - 1;
    switch (fuzz_draw(&all->dice, 8)) {
    case 0:
        return (msgpack_object){MSGPACK_OBJECT_POSITIVE_INTEGER, {.u64 = near}};
    case 1:
        return integer((int64_t)-near);
    case 2:
        return integer((int64_t)fuzz_draw(&all->dice, 128));
    default:
        return integer((int64_t)fuzz_draw(&all->dice, 8) - 2);
    }
}

static msgpack_object any_scalar(tree *all)
{
    static const double reals[] = {0, -0.0, 0.5, -1, 1e-320, 1e308, 0x1p63, INFINITY, NAN};
    const msgpack_object choices[] = {
        {MSGPACK_OBJECT_NIL, {0}},
        {MSGPACK_OBJECT_BOOLEAN, {.boolean = fuzz_draw(&all->dice, 2)}},
        {MSGPACK_OBJECT_FLOAT64, {.f64 = DRAW_FROM(all, reals)}},
        {MSGPACK_OBJECT_ARRAY, {.array = {0, NULL}}},
        {MSGPACK_OBJECT_MAP, {.map = {0, NULL}}},
        any_integer(all),
    };
    return DRAW_FROM(all, choices);
}

static void change_text(tree *all, msgpack_object *node)
{
    const lad_text old = fuzz_text_of(node);
    lad_dtype dtype;
    if (lad_dtype_parse(old, &dtype)) {
        const char *label = lad_dtype_label((lad_dtype)fuzz_draw(&all->dice, LAD_DTYPE_COUNT));
        node->via.str = (msgpack_object_str){(uint32_t)strlen(label), label};
        return;
    }
    const size_t room = old.size + (node->type == MSGPACK_OBJECT_STR ? MOST_STRING_BYTES : 1);
    uint8_t *bytes = memcpy(allocate(all, room), old.data, old.size);
    node->via.str = (msgpack_object_str){(uint32_t)LLVMFuzzerMutate(bytes, old.size, room), (char *)bytes};
}

/* Takes out an element or an entry, or puts in one from another container, or both. */
static void change_container(tree *all, msgpack_object *node)
{
    const bool is_map = node->type == MSGPACK_OBJECT_MAP;
    const size_t width = is_map ? 2 : 1, count = fuzz_child_count(node) / width;
    const msgpack_object *donor = fuzz_draw(&all->dice, 2) ? node : kindred_node(all, node->type);
    const bool adds = donor->type == node->type && fuzz_child_count(donor) > 0 && fuzz_draw(&all->dice, 3);
    const size_t dropped =
        count > 0 && (!adds || fuzz_draw(&all->dice, 3) == 0) ? fuzz_draw(&all->dice, count) : SIZE_MAX;
    const size_t added = adds ? fuzz_draw(&all->dice, count + 1) : SIZE_MAX;
    const size_t gift = adds ? fuzz_draw(&all->dice, fuzz_child_count(donor) / width) : 0;

    msgpack_object *children = allocate(all, (count + 1) * width * sizeof *children), *next = children;
    for (size_t i = 0; i <= count; i++) {
        for (size_t part = 0; i == added && part < width; part++)
            *next++ = clone(all, fuzz_child(donor, gift * width + part));
        for (size_t part = 0; i < count && i != dropped && part < width; part++)
            *next++ = *fuzz_child(node, i * width + part);
    }
    const uint32_t size = (uint32_t)((size_t)(next - children) / width);
    if (is_map)
        node->via.map = (msgpack_object_map){size, (msgpack_object_kv *)children};
    else
        node->via.array = (msgpack_object_array){size, children};
}

static void change(tree *all)
{
    msgpack_object *node = fuzz_draw(&all->dice, 8) ? any_node(all) : &all->root;
    const size_t way = node == &all->root ? SIZE_MAX : fuzz_draw(&all->dice, 8);
    if (way == 0)
        *node = any_scalar(all);
    else if (way <= 2)
        *node = clone(all, way == 1 ? any_node(all) : kindred_node(all, node->type));
    else if (node->type == MSGPACK_OBJECT_ARRAY || node->type == MSGPACK_OBJECT_MAP)
        change_container(all, node);
    else if (fuzz_text_of(node).data)
        change_text(all, node);
    else
        *node = node->type == MSGPACK_OBJECT_POSITIVE_INTEGER ? any_integer(all) : any_scalar(all);
}

/* Cuts or repeats each tensor's data to fit its dtype and shape. */
static void fit_data(tree *all, msgpack_object *object)
{
    for (size_t i = 0; i < fuzz_child_count(object); i++)
        fit_data(all, fuzz_child(object, i));
    msgpack_object *data = fuzz_entry(object, "data");
    const lad_text old = fuzz_text_of(data);
    size_t bytes;
    if (!data || !old.data || !fuzz_bytes_of_tensor(object, &bytes) || bytes > MOST_DATA_BYTES ||
        bytes == old.size)
        return;
    char *fitted = memset(allocate(all, bytes), 0, bytes);
    for (size_t i = 0; old.size > 0 && i < bytes; i++)
        fitted[i] = old.data[i % old.size];
    data->via.bin = (msgpack_object_bin){(uint32_t)bytes, fitted};
}

/* Appends the input's values to the tree, as far as they are whole. */
static void graft(tree *all, lad_text input)
{
    msgpack_object_array *values = &all->root.via.array;
    for (fuzz_value next; values->size < MOST_VALUES && fuzz_take_value(&input, &all->zone, &next);)
        values->ptr[values->size++] = next.root;
}

static void plant(tree *all, lad_text input, unsigned seed)
{
    FUZZ_REQUIRE(msgpack_zone_init(&all->zone, 8192), "no memory to mutate");
    all->root = (msgpack_object){MSGPACK_OBJECT_ARRAY, {.array = {0, all->values}}};
    all->node_count = 0;
    all->dice = seed;
    graft(all, input);
    list_nodes(all, &all->root);
}

/* Writes the values out and ends the tree. 0 if they do not fit. */
static size_t harvest(tree *all, uint8_t *out, size_t max_size)
{
    if (fuzz_draw(&all->dice, 8))
        fit_data(all, &all->root);
    msgpack_sbuffer packed;
    msgpack_packer packer;
    msgpack_sbuffer_init(&packed);
    msgpack_packer_init(&packer, &packed, msgpack_sbuffer_write);
    for (size_t i = 0; i < fuzz_child_count(&all->root); i++)
        msgpack_pack_object(&packer, *fuzz_child(&all->root, i));
    const size_t size = packed.size <= max_size ? packed.size : 0;
    if (size > 0)
        memcpy(out, packed.data, size);
    msgpack_sbuffer_destroy(&packed);
    msgpack_zone_destroy(&all->zone);
    return size;
}

static tree the_tree;

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    if (seed % 16 == 0)
        return LLVMFuzzerMutate(data, size, max_size);
    plant(&the_tree, (lad_text){(const char *)data, size}, seed);
    change(&the_tree);
    const size_t mutated = harvest(&the_tree, data, max_size);
    return mutated ? mutated : LLVMFuzzerMutate(data, size, max_size);
}

/* Gives a node of the first input the value of one in the second, or appends the second's values. */
size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second,
                                 size_t second_size, uint8_t *out, size_t max_size, unsigned seed)
{
    static tree other;
    plant(&the_tree, (lad_text){(const char *)first, first_size}, seed);
    plant(&other, (lad_text){(const char *)second, second_size}, ~seed);
    msgpack_object *node = any_node(&the_tree);
    if (node == &the_tree.root || seed % 8 == 0)
        graft(&the_tree, (lad_text){(const char *)second, second_size});
    else
        *node = clone(&the_tree, kindred_node(&other, node->type));
    msgpack_zone_destroy(&other.zone);
    return harvest(&the_tree, out, max_size);
}
