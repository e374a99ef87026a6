/* What matio leaves unchecked in a MAT-file. It accepts one that is cut off, does not verify the checksum of
 * compressed data, and reads as many numbers as an array's sizes say, whatever is there. */
#ifndef LAD_FORMATS_MAT_CHECK_H
#define LAD_FORMATS_MAT_CHECK_H

#include "client/formats/source.h"

/* Whether the bytes start as a MAT-file of version 5 to 7.3 does. */
bool lad_is_mat(const lad_bytes *bytes);
/* Checks that such a file is whole, and that its variable at this position, if there is one, is sound. */
lad_status lad_mat_check(const lad_source *source, const lad_bytes *bytes, int64_t variable);

#endif
