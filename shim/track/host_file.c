#include "shim/track/host_file.h"

#include "policy/fit/fit.h"
#include "probe/code/scan.h"

#include <stdlib.h>
#include <unistd.h>

/* More fitting units than this are not all leftovers of link steps. */
#define LINK_LEFTOVER_LIMIT 3

struct survey {
    const struct device *devices;
    size_t device_count;
    enum host_fit fit;
    size_t fitting, misfitting;
    struct unit *example;
};

static bool fits_any(const struct survey *survey, const struct unit *unit)
{
    for (size_t i = 0; i < survey->device_count; i++) {
        if (fit_unit(unit, &survey->devices[i]).cause == CAUSE_NONE)
            return true;
    }
    return false;
}

static bool judge(void *context, struct unit *unit, enum unit_place place)
{
    struct survey *survey = context;
    bool fits = false;
    for (size_t i = 0; !fits && i < survey->device_count; i++)
        fits = fit_unit_inspecting(unit, &survey->devices[i]).cause == CAUSE_NONE;
    if (!fits && survey->example && !survey->example->image_count && place == PLACE_FATBIN &&
        unit_has_kernels(unit) == ANSWER_YES) {
        *survey->example = *unit;
        *unit = (struct unit){0};
    }
    enum answer has_kernels = fits ? unit_has_kernels(unit) : ANSWER_NO;
    /* A relocatable unit is of use only if its whole link fits, which the file does not show. */
    if (has_kernels == ANSWER_YES && place != PLACE_RELOCATABLE)
        survey->fit = HOST_FITS;
    else if (has_kernels != ANSWER_NO)
        survey->fit = HOST_UNKNOWN;
    return survey->fit != HOST_FITS;
}

static enum host_fit survey_file(const char *file, const struct device *device, bool everywhere)
{
    struct source source;
    if (!source_open(file, &source))
        return HOST_UNKNOWN;
    struct survey survey = {.devices = device, .device_count = 1, .fit = HOST_NOTHING_FITS};
    enum read_result result = scan_sections(&source, judge, &survey);
    if (result != READ_FAILED && everywhere && survey.fit == HOST_NOTHING_FITS)
        result = scan_elsewhere(&source, judge, &survey);
    close(source.fd);
    return result == READ_FAILED && survey.fit != HOST_FITS ? HOST_UNKNOWN : survey.fit;
}

enum host_fit host_file_fit(const char *file, const struct device *device, bool everywhere)
{
    static struct remembered {
        struct remembered *next;
        const char *file;
        unsigned arch;
        bool everywhere;
        enum host_fit fit;
    } * answers;
    if (!file || !device)
        return HOST_UNKNOWN;
    for (const struct remembered *known = answers; known; known = known->next) {
        if (known->file == file && known->arch == device->arch && known->everywhere == everywhere)
            return known->fit;
    }
    enum host_fit fit = survey_file(file, device, everywhere);
    struct remembered *added = malloc(sizeof *added);
    if (added) {
        *added = (struct remembered){answers, file, device->arch, everywhere, fit};
        __atomic_store_n(&answers, added, __ATOMIC_RELEASE);
    }
    return fit;
}

struct counted {
    struct counted *next;
    const char *file;
    struct device device;
    struct arch_counts counts;
};

static bool count_unit(void *context, struct unit *unit, enum unit_place place)
{
    struct counted *counted = context;
    if (place == PLACE_FATBIN)
        arch_counts_add(&counted->counts, unit, &counted->device);
    return true;
}

const struct arch_counts *host_file_arch_counts(const char *file, const struct device *device)
{
    static struct counted *all;
    for (const struct counted *known = all; known; known = known->next) {
        if (known->file == file && known->device.arch == device->arch)
            return &known->counts;
    }
    struct source source;
    if (!file || !source_open(file, &source))
        return NULL;
    struct counted *counted = malloc(sizeof *counted);
    if (counted)
        *counted = (struct counted){.next = all, .file = file, .device = *device};
    bool read = counted && scan_sections(&source, count_unit, counted) == READ_OK;
    close(source.fd);
    if (!read) {
        free(counted);
        return NULL;
    }
    __atomic_store_n(&all, counted, __ATOMIC_RELEASE);
    return &counted->counts;
}

static bool count_by_headers(void *context, struct unit *unit, enum unit_place place)
{
    (void)place;
    struct survey *survey = context;
    if (fits_any(survey, unit))
        survey->fitting++;
    else
        survey->misfitting++;
    return survey->fitting <= LINK_LEFTOVER_LIMIT;
}

bool host_file_misfit(const char *file, const struct device *devices, size_t count,
                      struct capture *ret)
{
    struct source source;
    if (!source_open(file, &source))
        return false;
    *ret = (struct capture){.origin = CAPTURE_FILE, .file = file, .fd = source.fd};
    struct survey survey = {devices, count, HOST_NOTHING_FITS, .example = &ret->unit};
    if (scan_sections(&source, count_by_headers, &survey) == READ_OK && survey.misfitting &&
        survey.fitting <= LINK_LEFTOVER_LIMIT &&
        scan_sections(&source, judge, &survey) == READ_OK && survey.fit == HOST_NOTHING_FITS &&
        ret->unit.image_count)
        return true;
    capture_deinit(ret);
    return false;
}
