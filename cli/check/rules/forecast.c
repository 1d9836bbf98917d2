#include "cli/check/rules/forecast.h"

#include "cli/common/alloc.h"
#include "policy/tables/releases.h"
#include "probe/code/scan.h"

struct forecast_scan {
    const struct source *file;
    const struct forecaster *forecaster;
    struct forecast *forecast;
    struct arch_counts counts;
    enum host_fit host;
    bool host_is_known;
    struct loss_count fate; /* of the kernels that are being counted; no reason means saved */
};

static bool same_reason(const struct loss_count *a, const struct loss_count *b)
{
    return a->refusal == b->refusal && a->reason.kind == b->reason.kind &&
           (a->reason.kind != LOSS_REJECTED ||
            strcmp(a->reason.instruction, b->reason.instruction) == 0);
}

static void add_loss(struct forecast *forecast, const struct loss_count *loss)
{
    size_t i = 0;
    while (i < forecast->loss_count && !same_reason(&forecast->losses[i], loss))
        i++;
    if (i == forecast->loss_count)
        APPEND_OR_EXIT(forecast->losses, forecast->loss_count, *loss);
    forecast->losses[i].kernels++;
}

static bool count_kernel(void *context, const char *symbol, size_t length)
{
    const struct forecast_scan *scan = context;
    struct forecast *forecast = scan->forecast;
    /* CUB puts an EmptyKernel into every unit, only to ask for its attributes. */
    if (memmem(symbol, length, "11EmptyKernel", strlen("11EmptyKernel")))
        return true;
    enum loss_kind loss = scan->fate.reason.kind;
    bool saved = !scan->fate.refusal && !loss;
    forecast->kernels++;
    forecast->saved += saved;
    forecast->saved_if_allowed += saved || loss == LOSS_WARP_SYNC || loss == LOSS_EMPTY;
    if (!saved)
        add_loss(forecast, &scan->fate);
    return true;
}

static void add_result(struct forecast_scan *scan, const struct unit *unit,
                       const struct rescue_result *result)
{
    enum refusal refusal = result->plan.refusal;
    if (!result->kernel_count || (refusal && refusal != REFUSAL_NOTHING_SAVED)) {
        scan->fate = (struct loss_count){refusal, .reason = result->reason};
        unit_each_kernel(unit, count_kernel, scan);
        return;
    }
    scan->forecast->checked &= result->checked;
    EACH_ITEM(const struct kernel_result, kernel, result->kernels, result->kernel_count) {
        scan->fate = (struct loss_count){.reason = kernel->reason};
        count_kernel(scan, kernel->symbol, strlen(kernel->symbol));
    }
}

static void drop_cubins(struct unit *unit)
{
    size_t kept = 0;
    for (size_t i = 0; i < unit->image_count; i++) {
        if (unit->images[i].kind == IMAGE_PTX)
            unit->images[kept++] = unit->images[i];
    }
    unit->image_count = kept ? kept : unit->image_count;
}

static const struct arch_counts *scanned_counts(const void *context,
                                                UNUSED const struct device *device)
{
    return &((const struct forecast_scan *)context)->counts;
}

static enum host_fit scanned_fit(const void *context, const struct device *device, bool everywhere)
{
    struct forecast_scan *scan = (struct forecast_scan *)context;
    if (!scan->host_is_known)
        scan->host = host_fit_of(scan->file, "", device, everywhere);
    scan->host_is_known = true;
    return scan->host;
}

static struct rescue_plan plan_for(const struct forecast_scan *scan, struct unit *unit,
                                   enum unit_place place)
{
    const struct forecaster *forecaster = scan->forecaster;
    if (forecaster->ptx_only) {
        drop_cubins(unit);
        if (unit->image_count && unit->images->kind != IMAGE_PTX)
            return (struct rescue_plan){.refusal = REFUSAL_NO_PTX};
    }
    /* With the cubins set aside, the rest of the file has no say, so the unit is planned alone. */
    struct host_file host = {scan, scanned_fit, !forecaster->ptx_only, place == PLACE_FATBIN};
    struct plan_request request = {unit, host, scanned_counts,
                                   .allowances = forecaster->allowances};
    return rescue_plan_for(&request, forecaster->device);
}

static bool forecast_unit(void *context, struct unit *unit, const struct host_section *section)
{
    struct forecast_scan *scan = context;
    const struct forecaster *forecaster = scan->forecaster;
    /* The kernels of relocatable units are counted in the unit that they were linked into. */
    if (section->place == PLACE_RELOCATABLE)
        return true;
    struct rescue_plan plan = plan_for(scan, unit, section->place);
    if (!plan.method && !plan.refusal)
        return true;
    /* The output of a device link has no PTX of its own; its inputs do. */
    if (scan->counts.has_link_inputs && plan.refusal == REFUSAL_NO_PTX)
        plan.refusal = REFUSAL_RELOCATABLE;
    const struct release *release = release_of_cuda(forecaster->ptxas_version);
    if (release && release->isa < plan.isa)
        plan.isa = release->isa;
    AUTO(rescue_result) result;
    rescue_compile(unit, forecaster->device, plan, forecaster->allowances, &forecaster->compiler,
                   &result);
    add_result(scan, unit, &result);
    return true;
}

static int commonest_first(const void *left, const void *right)
{
    const struct loss_count *a = left, *b = right;
    if (a->kernels != b->kernels)
        return a->kernels > b->kernels ? -1 : 1;
    return strcmp(a->reason.instruction, b->reason.instruction);
}

void forecast_init(const struct source *file, const struct forecaster *forecaster,
                   struct forecast *ret)
{
    *ret = (struct forecast){.checked = true, .ptxas_version = forecaster->ptxas_version};
    struct forecast_scan scan = {.file = file, .forecaster = forecaster, .forecast = ret};
    arch_counts_of_file(file, forecaster->device, &scan.counts);
    scan_file(file, SCAN_SECTIONS | SCAN_DATA, forecast_unit, &scan, NULL);
    SORT(ret->losses, ret->loss_count, commonest_first);
}

void forecast_deinit(struct forecast *forecast)
{
    free(forecast->losses);
}
