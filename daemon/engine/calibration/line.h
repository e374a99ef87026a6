#ifndef LAD_DAEMON_ENGINE_CALIBRATION_LINE_H
#define LAD_DAEMON_ENGINE_CALIBRATION_LINE_H

/* x units take fixed_ns + x unit_ns. */
typedef struct lad_line {
    double fixed_ns, unit_ns;
} lad_line;

static inline double lad_line_at(lad_line line, double units)
{
    return line.fixed_ns + units * line.unit_ns;
}

#endif
