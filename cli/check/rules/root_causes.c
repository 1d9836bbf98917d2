#include "cli/check/rules/root_causes.h"

/* These are the kinds of fault that another build of a package removes. */
enum build_fault {
    BUILD_IS_SOUND,
    BUILD_FOR_OTHER_PROCESSOR,
    BUILD_FOR_OTHER_GPU,
    BUILD_FOR_LATER_DRIVER,
    BUILD_FAULT_ANY,
};

/* For one group and GPU, this has the row that shows each kind of fault best, or NULL. */
struct build_faults {
    const struct check_row *rows[BUILD_FAULT_ANY + 1];
};

bool row_blames_machine(const struct check_row *row)
{
    const struct diagnosis *d = &row->diagnosis;
    return d->driver_predates_gpu || d->cause == CAUSE_DRIVER_TOO_NEW ||
           d->cause == CAUSE_CONTAINER_REFUSED;
}

static bool is_fault(const struct check_row *row)
{
    return check_row_blocks(row) && row->diagnosis.cause != CAUSE_NONE;
}

static enum build_fault build_fault_of(const struct check_row *row)
{
    enum cause cause = row->diagnosis.cause;
    if (!is_fault(row) || row_blames_machine(row))
        return BUILD_IS_SOUND;
    if (cause == CAUSE_PTX_TOO_NEW || cause == CAUSE_IMAGE_TOO_NEW || cause == CAUSE_DRIVER_TOO_OLD)
        return BUILD_FOR_LATER_DRIVER;
    if (cause == CAUSE_WRONG_PROCESSOR)
        return BUILD_FOR_OTHER_PROCESSOR;
    return cause_is_arch(cause) ? BUILD_FOR_OTHER_GPU : BUILD_IS_SOUND;
}

/* Whether the row is of a package that came with the group's main one. */
static bool came_along(const struct file_group *group, const struct check_row *row)
{
    return group->is_cuda ||
           (group->package && !package_is(group->package, row->file->package->name));
}

/* The main package comes first. A wheel for several systems is most likely meant for Linux. */
static bool is_more_telling(const struct file_group *group, const struct check_row *a,
                            const struct check_row *b)
{
    if (!b)
        return true;
    if (came_along(group, a) != came_along(group, b))
        return came_along(group, b);
    if (a->diagnosis.is_windows != b->diagnosis.is_windows)
        return b->diagnosis.is_windows;
    if (a->verdict.kind != b->verdict.kind)
        return a->verdict.kind > b->verdict.kind;
    return a->verdict.units > b->verdict.units;
}

static struct build_faults build_faults_of(const struct file_group *group, size_t device)
{
    struct build_faults found = {0};
    for (size_t i = 0; group && i < group->count; i++) {
        const struct check_row *row = &group->files[i][device];
        enum build_fault kind = build_fault_of(row);
        if (kind && is_more_telling(group, row, found.rows[kind]))
            found.rows[kind] = row;
        if (kind && is_more_telling(group, row, found.rows[BUILD_FAULT_ANY]))
            found.rows[BUILD_FAULT_ANY] = row;
    }
    return found;
}

/* Files of no package were most likely built together if they have the same targets. */
static void add_targets(struct text *name, const struct diagnosis *d)
{
    for (size_t i = 0; d->unit && i < d->unit->image_count; i++) {
        const struct image *image = &d->unit->images[i];
        text_printf(name, " %d:%u:%d", image->kind, image->arch.number, image->arch.suffix);
    }
    text_printf(name, " %s %s", d->unit ? d->unit->damage ?: "" : "", d->missing ?: "");
}

/*
 * Rows get the same name if they have one root cause. Where another build is the remedy, a row
 * takes the cause of the one that shows the fault best. What came along goes whatever that is.
 */
static void add_name(struct text *name, const struct file_group *group,
                     const struct build_faults *faults, const struct check_row *row, bool by_file)
{
    enum build_fault kind = build_fault_of(row);
    const struct check_row *main =
        kind ? faults->rows[came_along(group, row) ? BUILD_FAULT_ANY : kind] : NULL;
    text_printf(name, "%d ", (main ?: row)->diagnosis.cause);
    if (by_file && row->diagnosis.cause != CAUSE_IMAGE_CORRUPT)
        text_printf(name, "%p ", (const void *)row->device);
    if (row->diagnosis.cause == CAUSE_CONTAINER_REFUSED)
        text_printf(name, "in %zu", row->file->input);
    if (row_blames_machine(row))
        return;
    if (!group->package && !by_file && row->file->origin != INPUT_NAMED) {
        text_printf(name, "in %zu", row->file->input);
        add_targets(name, &row->diagnosis);
    } else {
        text_printf(name, "%p %s", (const void *)group,
                    !kind && group->package ? row->file->package->name : "");
    }
}

static void add_fault(struct check *check, const struct text *name, const struct file_group *group,
                      struct check_row *row)
{
    struct root_cause *cause =
        HASH_FIND_OR_ADD(check->root_causes, text_string(name), name->length);
    if (!cause->on_gpu) {
        cause->index = HASH_COUNT(check->root_causes) - 1;
        cause->on_gpu = or_exit(calloc(check->device_count, sizeof(const struct check_row *)));
    }
    row->root_cause = cause;
    const struct check_row **best = &cause->on_gpu[row->device - check->devices];
    if (*best && (row_blames_machine(row) || !is_more_telling(group, row, *best)))
        return;
    *best = row;
    if (cause->main && cause->main->device < row->device)
        return;
    cause->main = row;
    if (!row_blames_machine(row))
        cause->package = row->diagnosis.compiler_user ? row->diagnosis.compiler_user
                         : build_fault_of(row) && group->package && !group->is_cuda
                             ? group->package
                             : row->file->package;
}

static void add_group(struct check *check, const struct file_group *own, size_t device)
{
    struct build_faults faults = build_faults_of(own->follows, device);
    const struct file_group *replaced = faults.rows[BUILD_FAULT_ANY] ? own->follows : own;
    if (replaced == own)
        faults = build_faults_of(own, device);
    for (size_t i = 0; i < own->count; i++) {
        struct check_row *row = &own->files[i][device];
        row->is_replaced = own->package && faults.rows[BUILD_FAULT_ANY];
        if (!is_fault(row))
            continue;
        const struct file_group *group = build_fault_of(row) ? replaced : own;
        AUTO(text) name = {0};
        add_name(&name, group, &faults, row, check->by_file);
        add_fault(check, &name, group, row);
    }
}

void root_causes_find(struct check *check)
{
    for (const struct file_group *input = check->whole->parts; input; input = input->hh.next) {
        for (const struct file_group *group = input->parts; group; group = group->hh.next) {
            for (size_t device = 0; device < check->device_count; device++)
                add_group(check, group, device);
        }
    }
    EACH_ITEM(const struct check_row, row, check->rows, check->row_count) {
        if (row->root_cause)
            APPEND_OR_EXIT(row->root_cause->rows, row->root_cause->count, row);
    }
}

static void destroy_cause(struct root_cause *cause)
{
    free((void *)cause->on_gpu);
    free((void *)cause->rows);
    free(cause);
}

void root_causes_free(struct root_cause *causes)
{
    HASH_DESTROY(causes, destroy_cause);
}
