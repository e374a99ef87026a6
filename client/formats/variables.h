/* Choosing one of a file's variables: the one that the user named, or else the only one. */
#ifndef LAD_FORMATS_VARIABLES_H
#define LAD_FORMATS_VARIABLES_H

#include "client/formats/source.h"

/* Starts zeroed. */
typedef struct lad_variables {
    int64_t count;
    bool found;
    char names[200];
} lad_variables;

/* Call it for each variable in turn. True if this is the one to read, unless a later one is. */
bool lad_variables_visit(lad_variables *variables, const lad_source *source, lad_text name);
/* Refuses the file, with a list of its variables, unless that has settled which to read. */
lad_status lad_variables_check(const lad_variables *variables, const lad_source *source);

#endif
