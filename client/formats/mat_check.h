/* What matio leaves unchecked in a MAT-file. It takes one that is cut off for whole, stops short of the
 * checksum of compressed data, and reads as many numbers as an array's sizes say, whatever is there. */
#ifndef LAD_FORMATS_MAT_CHECK_H
#define LAD_FORMATS_MAT_CHECK_H

#include "client/formats/bytes.h"

/* Whether the bytes start as a MAT-file of version 5 to 7.3 does. */
bool lad_is_mat(const lad_bytes *bytes);
/* Checks that such a file is whole, and that its variable at this position, if there is one, is sound. */
lad_status lad_mat_check(const lad_bytes *bytes, int64_t variable, size_t max_bytes, lad_error *err);

#endif
