#include "client/blas/real.h"

#include "client/blas/settings.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_MISSING_SYMBOL = 127 };

/* A linker exports a program's own xerbla_ only if some library refers to it, and it may have dropped the
 * real one. */
extern void xerbla_(void) __attribute__((weak, visibility("default")));
__attribute__((used)) static lad_blas_function *const mention_of_xerbla = xerbla_;

static const char *const usual_libraries[] = {"libblas.so.3", "liblapack.so.3", "libopenblas.so.0"};

/* The handle of the library that holds an address, which then stays loaded. NULL for any copy of ours. */
static void *library_of(const void *address)
{
    Dl_info place;
    if (!address || !dladdr(address, &place) || strstr(basename(place.dli_fname), "liblinalgd_blas"))
        return NULL;
    Dl_info own;
    if (dladdr(usual_libraries, &own) && own.dli_fbase == place.dli_fbase)
        return NULL;
    return dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
}

static void *look_up(void *handle, const char *name)
{
    void *address = dlsym(handle, name);
    return library_of(address) ? address : NULL;
}

static void *look_in(const char *path, int mode, const char *name)
{
    void *handle = dlopen(path, RTLD_LAZY | RTLD_LOCAL | mode);
    if (!handle)
        return NULL;
    void *address = look_up(handle, name);
    if (!address)
        dlclose(handle);
    return address;
}

typedef struct loaded_object {
    size_t to_skip;
    char path[PATH_MAX];
} loaded_object;

static int copy_path(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    loaded_object *object = context;
    if (object->to_skip-- > 0)
        return 0;
    snprintf(object->path, sizeof object->path, "%s", info->dlpi_name);
    return 1;
}

/* Python, R and Octave load modules with RTLD_LOCAL, which hides their BLAS from RTLD_NEXT. Each path is
 * fetched by a walk of its own, since dlopen inside the walk would take the loader's locks out of order. */
static void *look_in_loaded(const char *name)
{
    void *address = NULL;
    for (size_t i = 1; !address; i++) {
        loaded_object object = {.to_skip = i};
        if (!dl_iterate_phdr(copy_path, &object))
            break;
        address = look_in(object.path, RTLD_NOLOAD, name);
    }
    return address;
}

static void *search(const char *name)
{
    void *address = look_up(RTLD_NEXT, name);
    if (!address)
        address = look_in_loaded(name);
    /* A linker drops the real library from a program that calls only our routines. */
    for (size_t i = 0; !address && i < sizeof usual_libraries / sizeof *usual_libraries; i++)
        address = look_in(usual_libraries[i], 0, name);
    if (!address)
        lad_blas_say("no real BLAS or LAPACK has %s. Install one, such as OpenBLAS, or name its file in "
                     "LINALGD_BLAS_LIBRARY",
                     name);
    return address;
}

static void *look_in_named(const char *path, const char *name)
{
    void *handle = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    void *address = handle ? look_up(handle, name) : NULL;
    if (!handle)
        lad_blas_say("cannot load LINALGD_BLAS_LIBRARY: %s", dlerror());
    else if (!address)
        lad_blas_say("LINALGD_BLAS_LIBRARY is %s, which has no real %s", path, name);
    return address;
}

lad_blas_function *lad_blas_neighbour(const void *routine, const char *name)
{
    void *library = library_of(routine);
    return library ? (lad_blas_function *)look_up(library, name) : NULL;
}

/* The count is 1 to a library that reads its first 32 bits, and negative to one that reads all 64. */
static bool has_wide_integers(void *address)
{
    typedef void copy_function(const void *, const float *, const void *, float *, const void *);
    copy_function *copy = (copy_function *)lad_blas_neighbour(address, "scopy_");
    if (!copy)
        return false;
    _Alignas(int64_t) const int32_t count[] = {1, -1};
    const int64_t step = 1;
    const float from = 1;
    float to = 0;
    copy(count, &from, &step, &to, &step);
    return to != from;
}

void lad_blas_resolve(lad_blas_symbol *symbol)
{
    const char *named = lad_blas_settings_get()->library;
    void *address = named ? look_in_named(named, symbol->name) : search(symbol->name);
    if (!address)
        exit(EXIT_MISSING_SYMBOL);
    symbol->has_wide_integers = has_wide_integers(address);
    symbol->function = (lad_blas_function *)address;
    dlerror(); /* The misses on the way are not the program's. */
}
