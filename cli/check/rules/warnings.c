#include "cli/check/rules/warnings.h"

#include "base/string.h"
#include "policy/tables/cuda_libraries.h"
#include "probe/package/alternatives.h"

#include <fnmatch.h>

/* This is the first architecture that has an `a` target. */
#define FIRST_ARCH_WITH_SUFFIX 90

#define IF_USED(feature) "it fails if the program uses " feature

/* Each of these is a package of its own, so nothing but its name shows that it is optional. */
static const struct optional_library {
    const char *names; /* shell patterns, with spaces between them */
    const char *reason;
    bool is_driver; /* The host's driver replaces it, so even damage does not matter. */
} optionals[] = {
    {"*cusparseLt*", IF_USED("2:4 sparsity"), false},
    {"libnvshmem* libtorch_nvshmem.so", IF_USED("NVSHMEM, which few do"), false},
    {"libcupti* libnvperf_* libcheckpoint.so", IF_USED("a profiler that needs its kernels"), false},
    {"libcufile*", IF_USED("GPUDirect Storage"), false},
    {"libcudadevrt.a", IF_USED("it to launch kernels from the GPU"), false},
    {"libcuda.so* libcudadebugger.so* libnvcuvid.so* libnvoptix.so* libnvidia-*.so* "
     "lib*_nvidia.so*",
     "it is part of NVIDIA's driver, which brings its own code", true},
};

static const struct optional_library *optional_library_of(const char *file_name)
{
    for (size_t i = 0; i < sizeof optionals / sizeof *optionals; i++) {
        if (string_matches_any(optionals[i].names, file_name))
            return &optionals[i];
    }
    return NULL;
}

bool library_is_optional(const char *file_name)
{
    return optional_library_of(file_name);
}

/* A glob may match the package, the whole path, or any run of the path's parts. */
static bool matches(const char *glob, const struct input_file *file)
{
    if (file->package &&
        (package_is(file->package, glob) || !fnmatch(glob, file->package->name, 0)))
        return true;
    for (const char *at = file->path; at; at = strpbrk(at, "/!"), at += !!at) {
        if (fnmatch(glob, at, FNM_LEADING_DIR) == 0)
            return true;
    }
    return false;
}

bool check_ignores(const struct check *check, const struct input_file *file)
{
    for (size_t i = 0; i < check->ignored_count; i++) {
        if (matches(check->ignored[i], file))
            return true;
    }
    return false;
}

/* Files that merely lie in one folder are no package. */
static bool share_package(const struct check_row *a, const struct check_row *b)
{
    if (!check_rows_share_package(a, b))
        return false;
    /* One folder may hold several releases, or the wheels for several platforms. */
    if (a->file->origin == INPUT_IN_PACKAGE && a->file->input_kind != INPUT_IS_ENVIRONMENT)
        return strncmp(a->file->path, b->file->path, strcspn(a->file->path, "!") + 1) == 0;
    return a->file->package;
}

/* Some libraries come in parts, such as libcudnn_ops and libcudnn_graph, and without a package. */
static bool share_library(const struct check_row *a, const struct check_row *b)
{
    const char *name = input_file_name(a->file), *other = input_file_name(b->file);
    size_t length = strcspn(name, "_."), folder = (size_t)(name - a->file->path);
    bool has_parts = library_picks_kernels_by_gpu(name) || string_starts(name, "libtorch_");
    return has_parts && a->file->input == b->file->input && strcspn(other, "_.") == length &&
           strncmp(a->file->path, b->file->path, folder + length) == 0;
}

/* How some files that belong together fare on one GPU. */
struct kin {
    bool (*holds)(const struct check_row *a, const struct check_row *b);
    const struct check_row *first; /* The answers are kept for the rows that follow this one. */
    bool has_passing_file, has_arch_specific_file, reaches_tenth;
};

/*
 * The libraries that auditwheel bundles are not the package's own code, and a library with only `a`
 * or `f` targets is no measure of what other GPUs should get.
 */
static bool is_counted(const struct kin *kin, const struct check_row *row)
{
    return row->has_code && row->file->result && !row->verdict.arch_specific &&
           !(kin->holds == share_package && strstr(row->file->path, ".libs/"));
}

static const struct kin *kin_of(const struct check *check, const struct check_row *row,
                                struct kin *kin)
{
    if (kin->first && kin->holds(row, kin->first))
        return kin;
    *kin = (struct kin){.holds = kin->holds};
    if (!kin->holds(row, row))
        return kin;
    kin->first = row;
    const struct code_summary **summaries = NULL;
    size_t count = 0;
    EACH_ROW_OF_DEVICE(other, check, row) {
        kin->has_arch_specific_file |= other->verdict.arch_specific && kin->holds(row, other);
        if (!is_counted(kin, other) || !kin->holds(row, other))
            continue;
        kin->has_passing_file |= verdict_passes(other->verdict.kind);
        APPEND_OR_EXIT(summaries, count, &summary_of(other->file)->code);
    }
    kin->reaches_tenth =
        kin->has_passing_file && verdict_reaches_tenth(summaries, count, row->diagnosis.device);
    free((void *)summaries);
    return kin;
}

/* Returns the path of the closest other build of the row's library that passes, or NULL. */
static const char *passing_alternative_of(const struct check *check, const struct check_row *row)
{
    const char *best = NULL;
    size_t best_closeness = 1;
    if (!verdict_fails(row->verdict.kind) || row->diagnosis.compiler ||
        !alternative_may_exist(row->file->path))
        return NULL;
    EACH_ROW_OF_DEVICE(other, check, row) {
        if (!verdict_passes(other->verdict.kind) || other->file->input != row->file->input)
            continue;
        size_t closeness = alternative_closeness(row->file->path, other->file->path);
        if (closeness >= best_closeness) {
            best = other->file->path;
            best_closeness = closeness;
        }
    }
    return best;
}

/* A library is not optional in its own wheel, since that is what the user asked about. */
static bool is_asked_about(const struct check *check, const struct check_row *row)
{
    if (row->file->origin != INPUT_IN_PACKAGE || check->is_partial_install)
        return false;
    EACH_ROW_OF_DEVICE(other, check, row) {
        if (other->has_code && other->file->input == row->file->input &&
            !library_is_optional(input_file_name(other->file)))
            return false;
    }
    return true;
}

bool package_is_chosen(const struct check *check, const struct check_row *row)
{
    const struct installed_package *own =
        site_package(row->diagnosis.site, row->file->package->name);
    for (size_t i = 0; own && i < own->dependent_count; i++) {
        if (!own->dependents[i].is_extra && !own->dependents[i].package->package.built_locally)
            return false;
    }
    return !check->is_dependency;
}

/* A requirement cannot depend on the GPU, so a package brings its add-ons to every machine. */
static bool is_add_on(const struct check *check, const struct check_row *row)
{
    const struct package *package = row->file->package;
    const struct code_summary *code = &summary_of(row->file)->code;
    EACH_ITEM(const struct unit_group, group, code->groups, code->group_count) {
        EACH_ITEM(const struct image, image, group->unit.images, group->unit.image_count) {
            if (group->has_kernels && image->arch.number < FIRST_ARCH_WITH_SUFFIX)
                return false;
        }
    }
    /* Nothing links a loose cubin, so the package's code has to choose it for its GPU. */
    if (!summary_of(row->file)->facts.processor)
        return true;
    return !package->built_locally && !package_is_part_of_cuda(package->name) &&
           !package_is_chosen(check, row);
}

/*
 * Nothing in these packages' files shows that their kernels are optional. torchao works without its
 * own, and SGLang calls DeepEP only if --moe-a2a-backend asks for it.
 */
static bool is_named_add_on(const struct check *check, const struct check_row *row)
{
    const struct package *package = row->file->package;
    if (package_is(package, "sgl-deep-ep"))
        return row->file->input_kind == INPUT_IS_IMAGE || !package_is_chosen(check, row);
    return package_is(package, "torchao") && !package->built_locally;
}

/* Returns why a program may do without the row's file, or NULL. */
static const char *why_optional(const struct check *check, const struct check_row *row,
                                struct kin *package, struct kin *library)
{
    const char *name = input_file_name(row->file);
    const struct optional_library *optional = optional_library_of(name);
    bool lacks_gpu = cause_is_arch(row->diagnosis.cause) && !row->diagnosis.compiler;
    if (optional && (lacks_gpu || optional->is_driver || row->verdict.kind == VERDICT_UNKNOWN) &&
        !is_asked_about(check, row))
        return optional->reason;
    if (!lacks_gpu || file_is_framework(name))
        return NULL;
    /* An archive that is no package may hold a whole system, whose programs are unrelated. */
    bool is_packaged = row->file->package || row->verdict.arch_specific;
    if ((is_packaged && kin_of(check, row, package)->reaches_tenth) ||
        kin_of(check, row, library)->reaches_tenth)
        return "it fails if the package calls it, though the package's other code fits";
    if (!row->file->package)
        return NULL;
    if (is_named_add_on(check, row) ||
        (kin_of(check, row, package)->has_arch_specific_file && is_add_on(check, row)))
        return "it fails if it is called, but it seems to be an add-on for other GPUs";
    return NULL;
}

static void add_warning(const struct check *check, struct check_row *row, struct kin *package,
                        struct kin *library)
{
    struct diagnosis *d = &row->diagnosis;
    d->sibling = passing_alternative_of(check, row);
    if (check_ignores(check, row->file)) {
        row->warning_reason = "--ignore names it";
    } else if (row->file->origin == INPUT_NAMED) {
        return;
    } else if (d->sibling) {
        row->warning_reason = "it fails if the package loads it, but another of its builds fits";
    } else if (d->cause == CAUSE_WRONG_PROCESSOR && kin_of(check, row, package)->has_passing_file) {
        row->warning_reason =
            "it fails if the package loads it, but it has other code for this processor";
    } else if ((row->warning_reason = why_optional(check, row, package, library))) {
        /* An optional part is better avoided than rebuilt, and its kernels tell what to avoid. */
        d->host = HOST_FITS;
        struct file_verdict *verdict = &row->verdict;
        for (size_t i = verdict->kernel_count; d->group && i < d->group->symbol_count; i++)
            APPEND_OR_EXIT(verdict->kernels, verdict->kernel_count, d->group->symbols[i]);
    }
}

void check_add_warnings(struct check *check)
{
    for (size_t device = 0; device < check->device_count; device++) {
        struct kin package = {.holds = share_package}, library = {.holds = share_library};
        for (size_t i = device; i < check->row_count; i += check->device_count) {
            struct check_row *row = &check->rows[i];
            /* A container that does not start runs none of its files. */
            if (check_row_blocks(row) && row->diagnosis.cause != CAUSE_CONTAINER_REFUSED)
                add_warning(check, row, &package, &library);
        }
    }
}
