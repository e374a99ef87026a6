/* What memory holds before it is written: NaN in every floating type, and huge as an index. */
#ifndef LAD_TESTS_SIM_CORE_GARBAGE_H
#define LAD_TESTS_SIM_CORE_GARBAGE_H

#include <stdbool.h>
#include <stddef.h>

/* Needs no lock. */
void sim_scribble(void *memory, size_t bytes);
bool sim_is_garbage(const char *from, const char *to);
/* Replaces whole pages with inaccessible ones that hold garbage, and that cost nothing until they are
 * written. */
void sim_map_garbage(char *pages, size_t bytes);

#endif
