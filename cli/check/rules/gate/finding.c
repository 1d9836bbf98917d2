#include "cli/check/rules/gate/gates.h"

#include "cli/check/rules/warnings.h"
#include "cli/common/alloc.h"

static bool say_the_same(const struct finding *a, const struct finding *b)
{
    return a->gate == b->gate && a->kind == b->kind && a->level == b->level &&
           a->units == b->units && a->all_units == b->all_units && a->driver == b->driver &&
           a->old_driver == b->old_driver && a->reason == b->reason &&
           a->is_the_drivers == b->is_the_drivers && a->kernel_count == b->kernel_count &&
           (!a->kernel_count || strcmp(a->kernels[0], b->kernels[0]) == 0);
}

/* A file's findings follow each other, so only the last few need to be searched. */
static struct finding *find_same(struct gates *gates, const struct finding *finding)
{
    for (size_t i = gates->finding_count; i--;) {
        struct finding *known = &gates->findings[i];
        if (known->file != finding->file || known->old != finding->old)
            break;
        if (say_the_same(known, finding))
            return known;
    }
    return NULL;
}

void finding_add(struct check *check, struct finding finding, const struct device *gpu)
{
    struct gates *gates = &check->gates;
    if (finding.file)
        finding.input_name = finding.file->input_name;
    finding.is_ignored =
        finding.level != LEVEL_PASS && ((finding.file && check_ignores(check, finding.file)) ||
                                        (finding.old && check_ignores(check, finding.old)));
    if (finding.is_ignored)
        finding.level = LEVEL_WARNING;
    else if (gates->on[GATE_STRICT] && finding.level == LEVEL_WARNING)
        finding.level = LEVEL_FAILURE;
    struct finding *kept = gpu ? find_same(gates, &finding) : NULL;
    if (!kept) {
        APPEND_OR_EXIT(gates->findings, gates->finding_count, finding);
        kept = &gates->findings[gates->finding_count - 1];
    }
    if (gpu)
        APPEND_OR_EXIT(kept->gpus, kept->gpu_count, *gpu);
}

void finding_add_kernel(struct finding *finding, const char *symbol)
{
    if (finding->kernel_count < FINDING_KERNEL_LIMIT)
        finding->kernels[finding->kernel_count] = symbol;
    finding->kernel_count++;
}

void gates_deinit(struct gates *gates)
{
    for (size_t i = 0; i < gates->finding_count; i++)
        free(gates->findings[i].gpus);
    free(gates->findings);
}
