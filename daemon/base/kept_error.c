#include "daemon/base/kept_error.h"

#include <stdlib.h>

const lad_error lad_out_of_memory = {LAD_INTERNAL, "out of memory"};

void lad_error_keep(const lad_error **kept, const lad_error *err)
{
    lad_error *copy = *kept && *kept != &lad_out_of_memory ? (lad_error *)*kept : malloc(sizeof *copy);
    if (copy)
        *copy = *err;
    *kept = copy ? copy : &lad_out_of_memory;
}

void lad_error_drop(const lad_error *kept)
{
    if (kept != &lad_out_of_memory)
        free((void *)kept);
}
