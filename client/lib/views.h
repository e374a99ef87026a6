/* Comparing tensor views that have been checked. */
#ifndef LAD_CLIENT_LIB_VIEWS_H
#define LAD_CLIENT_LIB_VIEWS_H

#include <linalgd.h>

bool lad_views_overlap(const lad_tensor *a, const lad_tensor *b);

#endif
