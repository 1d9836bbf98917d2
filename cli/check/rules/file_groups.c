#include "cli/check/rules/file_groups.h"

#include "base/string.h"
#include "policy/diagnosis/remedy.h"
#include "policy/diagnosis/torch_wheels.h"
#include "policy/tables/variants.h"

void package_place(struct text *out, const struct check_row *row)
{
    const char *path = row->file->path;
    if (row->diagnosis.site)
        text_add(out, row->diagnosis.site->folder ?: "");
    else if (row->file->origin == INPUT_IN_PACKAGE && strchr(path, '!'))
        text_add_bytes(out, path, (size_t)(strrchr(path, '!') - path));
}

static void add_file(const struct check *check, struct file_group *group, struct check_row *file)
{
    APPEND_OR_EXIT(group->files, group->count, file);
    EACH_ITEM(const struct check_row, row, file, check->device_count) {
        group->has_code |= row->has_code;
        group->blocks |= check_row_blocks(row);
    }
}

static bool is_new_package(const struct file_group *group, const struct package *package)
{
    /* A package's files mostly follow each other, so the search goes backwards. */
    for (size_t i = group->count; i-- > 0;) {
        if (package_is(group->files[i]->file->package, package->name))
            return false;
    }
    return !package_is(group->package, package->name);
}

/* A group's name is its release or its file, a line break, and its place. */
static struct file_group *group_for(struct file_group *input, const struct check_row *file,
                                    bool by_file)
{
    bool stands_alone = by_file || file->file->origin == INPUT_NAMED;
    const struct package *main =
        stands_alone ? NULL : main_package_of(file->diagnosis.site, file->file->package);
    bool is_cuda = main && package_is_part_of_cuda(main->name);
    AUTO(text) name = {0};
    if (!main)
        text_add(&name, file->file->path);
    else if (!is_cuda)
        text_printf(&name, "%s %s %d", main->name, main->version, main->manager);
    text_add(&name, "\n");
    if (main && (!is_cuda || file->diagnosis.site))
        package_place(&name, file);
    struct file_group *group = HASH_FIND_OR_ADD(input->parts, text_string(&name), name.length);
    group->package = group->package ?: main;
    group->is_cuda = is_cuda;
    group->other_packages += main && is_new_package(group, file->file->package);
    return group;
}

static int by_name(const struct file_group *a, const struct file_group *b)
{
    return strcmp(a->name, b->name);
}

static int blocking_first(const struct file_group *a, const struct file_group *b)
{
    return b->blocks - a->blocks ?: by_name(a, b);
}

static void find_namesakes(struct file_group *input)
{
    HASH_SORT(input->parts, by_name);
    for (struct file_group *group = input->parts, *next; group; group = next) {
        next = group->hh.next;
        if (next && strncmp(group->name, next->name, strcspn(group->name, "\n") + 1) == 0)
            group->has_namesake = next->has_namesake = true;
    }
}

/*
 * PyTorch's companions move with it. So do CUDA's packages, with PyTorch or a variant, where no
 * metadata says who needs them: in an image, under conda, and among wheels.
 */
static void find_followers(struct file_group *input)
{
    const struct file_group *torch = NULL, *variant = NULL;
    for (const struct file_group *group = input->parts; group; group = group->hh.next) {
        const char *name = group->package && group->blocks ? group->package->name : "";
        if (!torch && package_is_torch(name))
            torch = group;
        /* conda moves all of an environment to another CUDA at once. */
        bool is_conda = *name && !group->is_cuda && group->package->manager == MANAGER_CONDA;
        if (!variant && (variant_of(name) || is_conda))
            variant = group;
    }
    for (struct file_group *group = input->parts; group; group = group->hh.next) {
        const struct site *site = group->files[0]->diagnosis.site;
        if (group->is_cuda && !(site && site->count))
            group->follows = torch ?: variant;
        else if (group->package && wheel_index_has(group->package->name))
            group->follows = torch;
        if (group->follows && group->follows->files[0]->diagnosis.site != site)
            group->follows = NULL;
    }
}

static bool has_verdict(const struct check *check, const struct check_row *file)
{
    for (size_t i = 0; i < check->device_count; i++) {
        if (file[i].verdict.kind != VERDICT_NO_CODE)
            return true;
    }
    return false;
}

/* Two inputs may have one name, so a group's name is that, a line break, and its position. */
static struct file_group *add_input(struct check *check, const struct input_file *first)
{
    unsigned position = HASH_COUNT(check->whole->parts);
    AUTO_FREE char *name = or_exit(string_printf("%s\n%08x", first->input_name, position));
    struct file_group *input = HASH_FIND_OR_ADD(check->whole->parts, name, strlen(name));
    input->first = first;
    DL_APPEND(check->inputs, input);
    return input;
}

void file_groups_find(struct check *check)
{
    check->whole = NEW_OR_EXIT(struct file_group);
    struct file_group *input = NULL;
    for (size_t i = 0; i < check->row_count; i += check->device_count) {
        struct check_row *file = &check->rows[i];
        /* The inputs of a preflight are the parts of one program, so they count as one. */
        if (!input || (!check->is_preflight && input->first->input != file->file->input))
            input = add_input(check, file->file);
        if (!has_verdict(check, file))
            continue;
        add_file(check, check->whole, file);
        add_file(check, input, file);
        add_file(check, group_for(input, file, check->by_file), file);
    }
    DL_FOREACH(check->inputs, input) {
        find_namesakes(input);
        HASH_SORT(input->parts, blocking_first);
        find_followers(input);
    }
    HASH_SORT(check->whole->parts, blocking_first);
}

void file_group_destroy(struct file_group *group)
{
    HASH_DESTROY(group->parts, file_group_destroy);
    free((void *)group->files);
    free(group);
}

/* A warning ranks between what passes and what does not. */
static unsigned rank_of(const struct check_row *row)
{
    unsigned kind = row->warning_reason ? VERDICT_SPECIALISED : row->verdict.kind;
    return 4 * kind + 2 * !!row->warning_reason +
           (kind <= VERDICT_SPECIALISED && row->verdict.needs_jit);
}

struct check_tally file_group_tally(const struct file_group *group, size_t device)
{
    struct check_tally tally = {0};
    bool has_code = false;
    for (size_t i = 0; i < group->count; i++) {
        const struct check_row *row = &group->files[i][device], *worst = tally.worst;
        enum level level = check_row_level(row);
        bool counts = row->verdict.kind != VERDICT_NO_CODE;
        tally.files += counts;
        tally.levels[level] += counts;
        tally.level = level > tally.level ? level : tally.level;
        has_code |= row->has_code;
        if (!worst || rank_of(row) > rank_of(worst) ||
            (rank_of(row) == rank_of(worst) && row->verdict.units > worst->verdict.units))
            tally.worst = row;
    }
    tally.level = has_code || tally.level == LEVEL_FAILURE ? tally.level : LEVEL_UNKNOWN;
    return tally;
}
