#include "daemon/core/jobs/gpu_time.h"

#include "protocol/least.h"

static lad_gpu_charge *first_in_line(const lad_gpu_time *time)
{
    const lad_list *list = lad_list_is_empty(&time->long_ones) ? &time->short_ones : &time->long_ones;
    return lad_list_is_empty(list) ? NULL : LAD_OWNER(list->next, lad_gpu_charge, link);
}

void lad_gpu_time_init(lad_gpu_time *time)
{
    lad_list_init(&time->long_ones);
    lad_list_init(&time->short_ones);
    time->charged_until_ns = 0;
}

void lad_gpu_time_advance(lad_gpu_time *time, uint64_t now_ns)
{
    if (now_ns <= time->charged_until_ns)
        return;
    lad_gpu_charge *first = first_in_line(time);
    if (first)
        first->ns += now_ns - time->charged_until_ns;
    time->charged_until_ns = now_ns;
}

static void note_others(lad_gpu_charge *charge, lad_list *list)
{
    LAD_LIST_EACH (link, list) {
        lad_gpu_charge *other = LAD_OWNER(link, lad_gpu_charge, link);
        if (other->job != charge->job)
            other->crowded = charge->crowded = true;
    }
}

void lad_gpu_time_begin(lad_gpu_time *time, lad_gpu_charge *charge, const void *job, bool is_long,
                        uint64_t now_ns)
{
    lad_gpu_time_advance(time, now_ns);
    *charge = (lad_gpu_charge){.job = job};
    note_others(charge, &time->long_ones);
    note_others(charge, &time->short_ones);
    lad_list_append(is_long ? &time->long_ones : &time->short_ones, &charge->link);
}

void lad_gpu_time_end(lad_gpu_time *time, lad_gpu_charge *charge, uint64_t estimate_ns, uint64_t elapsed_ns,
                      uint64_t now_ns)
{
    lad_gpu_time_advance(time, now_ns);
    lad_gpu_charge *first = first_in_line(time);
    lad_list_remove(&charge->link);
    const uint64_t due_ns = lad_least_size(estimate_ns, elapsed_ns);
    if (first != charge && charge->ns < due_ns) {
        const uint64_t taken_ns = lad_least_size(due_ns - charge->ns, first->ns);
        first->ns -= taken_ns;
        charge->ns += taken_ns;
    }
    charge->ns = lad_least_size(charge->ns, elapsed_ns);
}
