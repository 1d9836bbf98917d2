#include "policy/cli/forecast.h"

#include "base/cli/alloc.h"
#include "policy/tables/releases.h"
#include "probe/code/scan.h"

struct work {
    const struct forecaster *forecaster;
    struct forecast *forecast;
    struct arch_counts counts;
    bool has_link_inputs;
};

void forecaster_init(const struct device *device, bool ptx_only, struct forecaster *ret)
{
    *ret = (struct forecaster){.device = device, .ptx_only = ptx_only};
    ptxas_find(device->arch, 0, &ret->ptxas);
    struct settings settings;
    settings_init(&settings);
    ret->allowances = settings.jit_allowances;
    settings_deinit(&settings);
}

void forecaster_deinit(struct forecaster *forecaster)
{
    ptxas_deinit(&forecaster->ptxas);
}

/* A unit's own options are left out: the file is not trusted to write a command line. */
static char *check(void *context, struct cursor ptx, struct arch target)
{
    const struct forecaster *forecaster = context;
    if (!forecaster->ptxas.path)
        return NULL;
    struct blob cubin;
    target.number = forecaster->device->arch;
    char *messages = ptxas_run(&forecaster->ptxas, ptx, target, cursor_over(NULL, 0), &cubin);
    blob_deinit(&cubin);
    return messages;
}

static bool same_reason(const struct loss_count *a, const struct loss_count *b)
{
    return a->refusal == b->refusal && a->obstacle.loss == b->obstacle.loss &&
           (a->obstacle.loss != LOSS_REJECTED ||
            strcmp(a->obstacle.instruction, b->obstacle.instruction) == 0);
}

static void add_loss(struct forecast *forecast, struct loss_count loss)
{
    size_t i = 0;
    while (i < forecast->loss_count && !same_reason(&forecast->losses[i], &loss))
        i++;
    if (i < forecast->loss_count) {
        forecast->losses[i].kernels += loss.kernels;
    } else if (loss.kernels) {
        GROW_OR_EXIT(forecast->losses, forecast->loss_count);
        forecast->losses[forecast->loss_count++] = loss;
    }
    forecast->kernels += loss.kernels;
}

/* CUB puts this into every unit, only to ask for its attributes. */
static bool is_ever_launched(const char *symbol, size_t length)
{
    return !memmem(symbol, length, "11EmptyKernel", strlen("11EmptyKernel"));
}

static bool count_kernel(void *context, const char *symbol, size_t length)
{
    *(size_t *)context += is_ever_launched(symbol, length);
    return true;
}

static void add_attempt(struct forecast *forecast, const struct unit *unit,
                        const struct rescue_result *result)
{
    enum refusal refusal = result->plan.refusal;
    bool each = result->kernel_count && (!refusal || refusal == REFUSAL_NOTHING_SAVED);
    size_t saved = 0;
    if (!each) {
        size_t kernels = 0;
        unit_each_kernel(unit, count_kernel, &kernels);
        if (refusal)
            add_loss(forecast, (struct loss_count){refusal, result->obstacle, kernels});
        else
            saved = kernels;
    }
    for (size_t i = 0; each && i < result->kernel_count; i++) {
        const struct kernel_result *kernel = &result->kernels[i];
        enum loss_kind loss = kernel->obstacle.loss;
        if (!is_ever_launched(kernel->symbol, strlen(kernel->symbol)))
            continue;
        saved += !loss;
        forecast->saved_if_allowed += loss == LOSS_WARP_SYNC || loss == LOSS_EMPTY;
        if (loss)
            add_loss(forecast, (struct loss_count){REFUSAL_NONE, kernel->obstacle, 1});
    }
    forecast->checked &= !each || result->checked;
    forecast->kernels += saved;
    forecast->saved += saved;
    forecast->saved_if_allowed += saved;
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

static struct rescue_plan plan_for(const struct work *work, struct unit *unit,
                                   enum unit_place place)
{
    const struct forecaster *forecaster = work->forecaster;
    if (forecaster->ptx_only) {
        drop_cubins(unit);
        if (unit->image_count && unit->images->kind != IMAGE_PTX)
            return (struct rescue_plan){.refusal = REFUSAL_NO_PTX};
    }
    fit_unit_inspecting(unit, forecaster->device);
    if (place != PLACE_FATBIN || forecaster->ptx_only)
        return rescue_plan(unit, forecaster->device);
    return rescue_plan_in_file(unit, forecaster->device, &work->counts, false,
                               forecaster->allowances);
}

static bool forecast_unit(void *context, struct unit *unit, const struct host_section *region)
{
    struct work *work = context;
    const struct forecaster *forecaster = work->forecaster;
    /* Their kernels are counted in the unit that they were linked into. */
    if (region->place == PLACE_RELOCATABLE)
        return true;
    struct rescue_plan plan = plan_for(work, unit, region->place);
    if (!plan.method && !plan.refusal)
        return true;
    /* The output of a device link has no PTX of its own; its inputs do. */
    if (work->has_link_inputs && plan.refusal == REFUSAL_NO_PTX)
        plan.refusal = REFUSAL_RELOCATABLE;
    const struct release *release = release_of_cuda(forecaster->ptxas.version);
    if (release && release->isa < plan.isa)
        plan.isa = release->isa;
    struct rescue_result result;
    rescue_compile(unit, forecaster->device, plan, forecaster->allowances,
                   &(struct compiler){.check = check, .context = (void *)forecaster}, &result);
    add_attempt(work->forecast, unit, &result);
    rescue_result_deinit(&result);
    return true;
}

static bool count_unit(void *context, struct unit *unit, enum unit_place place)
{
    struct work *work = context;
    work->has_link_inputs |= place == PLACE_RELOCATABLE;
    if (place == PLACE_FATBIN && !work->forecaster->ptx_only)
        arch_counts_add(&work->counts, unit, work->forecaster->device);
    return true;
}

static int commonest_first(const void *left, const void *right)
{
    const struct loss_count *a = left, *b = right;
    if (a->kernels != b->kernels)
        return a->kernels > b->kernels ? -1 : 1;
    return strcmp(a->obstacle.instruction, b->obstacle.instruction);
}

void forecast_init(const struct source *file, const struct forecaster *forecaster,
                   struct forecast *ret)
{
    *ret = (struct forecast){.checked = true};
    struct work work = {.forecaster = forecaster, .forecast = ret};
    const char *why;
    scan_sections(file, count_unit, &work);
    scan_file(file, SCAN_SECTIONS | SCAN_DATA, forecast_unit, &work, &why);
    if (ret->loss_count)
        qsort(ret->losses, ret->loss_count, sizeof *ret->losses, commonest_first);
}

void forecast_deinit(struct forecast *forecast)
{
    free(forecast->losses);
}
