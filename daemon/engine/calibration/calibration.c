#include "daemon/engine/calibration/calibration.h"

#include "daemon/base/log.h"
#include "daemon/engine/calibration/crossovers.h"
#include "daemon/engine/calibration/measure.h"

#include <stdlib.h>

static const lad_log_fields about = {.event = "calibration"};

/* Starts with the built-in figures. */
static lad_status init(lad_calibration *self, lad_devices *devices, const lad_settings *settings,
                       lad_error *err)
{
    *self = (lad_calibration){.devices = devices,
                              .cpu_threads = lad_devices_cpu_threads(settings),
                              .directory = settings->state_directory};
    lad_identity_make(&self->identity, devices, settings);
    devices->costs = lad_costs_new(devices, self->cpu_threads);
    return devices->costs ? LAD_OK : LAD_FAIL(err, LAD_INTERNAL, "out of memory");
}

static lad_status store(const lad_calibration *self, lad_error *err)
{
    const char *directory = self->directory;
    if (!directory) {
        lad_log_about(LAD_LOG_WARNING, about, "the figures are not stored, as there is no state_directory");
        return LAD_OK;
    }
    LAD_TRY(lad_costs_file_write(directory, &self->identity, self->devices->costs, err));
    lad_log_about(LAD_LOG_INFO, about, "stored the figures in %s/" LAD_COSTS_FILE, directory);
    return LAD_OK;
}

void lad_calibration_search(lad_calibration *self, const lad_settings *settings)
{
    lad_calibration_destroy(self);
    self->why_not = (lad_error){LAD_NOT_FOUND, ""};
    if (self->identity.device_count < 2 || settings->figures == LAD_FIGURES_BUILTIN || !self->directory)
        return;
    self->found = lad_costs_new(self->devices, self->cpu_threads);
    if (!self->found)
        lad_error_format(&self->why_not, LAD_INTERNAL, "the figures: out of memory");
    else if (lad_costs_file_read(self->directory, &self->identity, self->found, &self->why_not) != LAD_OK)
        lad_calibration_destroy(self);
}

static void report_unusable_file(const lad_calibration *self)
{
    if (!self->found && self->why_not.status != LAD_NOT_FOUND)
        lad_log_about(LAD_LOG_WARNING, about, "cannot use %s", self->why_not.message);
}

void lad_calibration_adopt(lad_calibration *self, const lad_settings *settings)
{
    lad_devices *devices = self->devices;
    if (devices->count < 2)
        return;
    report_unusable_file(self);
    if (!self->found && devices->costs->is_calibrated && settings->figures == LAD_FIGURES_MEASURE) {
        lad_log_about(LAD_LOG_INFO, about, "routing by the same figures as before");
        return;
    }
    /* Corrections end with the figures that they were measured against. If memory is short, both stay. */
    lad_costs *costs = self->found ? self->found : lad_costs_new(devices, self->cpu_threads);
    if (costs) {
        costs->is_calibrated = self->found != NULL;
        costs->learns = settings->figures != LAD_FIGURES_BUILTIN;
        free(devices->costs);
        devices->costs = costs;
    }
    self->found = NULL;
    if (devices->costs->is_calibrated)
        lad_log_about(LAD_LOG_INFO, about, "routing by the figures in %s/" LAD_COSTS_FILE, self->directory);
    else
        lad_log_about(LAD_LOG_INFO, about, "routing by the built-in figures%s",
                      settings->figures == LAD_FIGURES_BUILTIN ? ""
                                                               : "; linalgd --calibrate measures this box");
}

lad_status lad_calibration_start(lad_calibration *self, lad_devices *devices, const lad_settings *settings,
                                 lad_error *err)
{
    LAD_TRY(init(self, devices, settings, err));
    lad_calibration_search(self, settings);
    if (self->found || devices->count < 2 || settings->figures != LAD_FIGURES_MEASURE) {
        lad_calibration_adopt(self, settings);
        return LAD_OK;
    }
    report_unusable_file(self);
    devices->costs->learns = true;
    lad_notify_status("Measuring the devices");
    lad_status status = lad_costs_measure(devices->costs, settings, err);
    if (status == LAD_DEVICE_LOST)
        return status;
    if (status == LAD_OK)
        status = store(self, err);
    if (status != LAD_OK)
        lad_log_about(LAD_LOG_WARNING, about, "%s", err->message);
    lad_log_about(LAD_LOG_INFO, about, "routing by the %s",
                  devices->costs->is_calibrated ? "figures just measured" : "built-in figures");
    return LAD_OK;
}

void lad_calibration_destroy(lad_calibration *self)
{
    free(self->found);
    self->found = NULL;
}

lad_status lad_calibrate(lad_devices *devices, const lad_settings *settings, FILE *out, lad_error *err)
{
    if (devices->count < 2)
        return LAD_FAIL(err, LAD_UNAVAILABLE, "there is nothing to calibrate, as %s is the only device",
                        devices->at[0].name);
    lad_calibration self;
    LAD_TRY(init(&self, devices, settings, err));
    if (settings->state_is_default && lad_state_home_make(settings, NULL) != LAD_OK)
        self.directory = NULL;
    if (self.directory)
        LAD_TRY(lad_costs_file_prepare(self.directory, err));
    LAD_TRY(lad_costs_measure(devices->costs, settings, err));
    lad_crossovers_print(out, devices->costs);
    fflush(out);
    return store(&self, err);
}
