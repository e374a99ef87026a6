#include "client/formats/decimal.h"

#include <charconv>

const char *lad_decimal_read(const char *at, const char *end, double *value)
{
    const std::from_chars_result result = std::from_chars(at, end, *value);
    return result.ec == std::errc() ? result.ptr : nullptr;
}

char *lad_decimal_write_whole(char *out, uint64_t value)
{
    return std::to_chars(out, out + LAD_DECIMAL_BYTES, value).ptr;
}

static char *write_millionths(char *out, uint64_t millionths)
{
    constexpr uint32_t million = 1000000;
    char *point = lad_decimal_write_whole(out, millionths / million);
    const auto fraction = static_cast<uint32_t>(millionths % million);
    if (fraction == 0)
        return point;
    out = std::to_chars(point, point + 7, million + fraction).ptr;
    *point = '.';
    while (out[-1] == '0')
        out--;
    return out;
}

char *lad_decimal_write(char *out, double magnitude)
{
    const bool fixed = magnitude == 0 || (magnitude >= 1e-4 && magnitude < 1e16);
    /* The library is slowest where it has most digits to drop. No two numerals of up to 15 digits read as the
     * same f64, so one that does read back is the shortest. */
    if (fixed && magnitude < 1e9) {
        const auto millionths = static_cast<int64_t>(magnitude * 2e6 + 1) / 2;
        if (static_cast<double>(millionths) / 1e6 == magnitude)
            return write_millionths(out, static_cast<uint64_t>(millionths));
    }
    const std::chars_format format = fixed ? std::chars_format::fixed : std::chars_format::scientific;
    return std::to_chars(out, out + LAD_DECIMAL_BYTES, magnitude, format).ptr;
}
