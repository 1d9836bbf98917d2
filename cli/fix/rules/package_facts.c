#include "cli/fix/rules/package_facts.h"

#include "base/array.h"
#include "base/string.h"
#include "policy/tables/releases.h"
#include "policy/tables/variants.h"

/* The rows give the CUDA of the x86-64 wheels on PyPI, as their own requirements name it. */
static const struct {
    unsigned first, last, cuda;
} usual_wheels[] = {
    {VERSION(1, 13), VERSION(2, 0), VERSION(11, 7)},
    {VERSION(2, 1), VERSION(2, 4), VERSION(12, 1)},
    {VERSION(2, 5), VERSION(2, 6), VERSION(12, 4)},
    {VERSION(2, 7), VERSION(2, 7), VERSION(12, 6)},
    {VERSION(2, 8), VERSION(2, 10), VERSION(12, 8)},
    {VERSION(2, 11), VERSION(2, 14), VERSION(13, 0)},
    {VERSION(2, 15), VERSION(2, 16), VERSION(13, 2)},
};

/* These are the packages that variants.c lacks, because their usual name has no CUDA in it. */
static const struct {
    const char *name;
    unsigned first;     /* the first release that the row holds for */
    const char *extras; /* those that bring CUDA's libraries, or NULL */
    const char *for_cuda_12;
} plain_names[] = {
    {"onnxruntime-gpu", VERSION(1, 21), .extras = "cuda,cudnn"},
    {"xgboost", .for_cuda_12 = "xgboost-cu12"},
};

/* torchvision 0.16 came with torch 2.1. */
#define TORCHVISION_LEAD 15

struct package torch_package_of(const struct project *project, const struct package_file *torch,
                                unsigned cuda)
{
    struct package package = {.cuda = package_cuda_of_version(torch->version) ?: cuda};
    snprintf(package.name, sizeof package.name, "%s", torch->name);
    snprintf(package.version, sizeof package.version, "%s", torch->version);
    snprintf(package.build, sizeof package.build, "%s", project->machine);
    return package;
}

static bool lacks(const struct project *project, const struct package_file *release,
                  const struct device *device)
{
    unsigned number = version_of_string(release->version);
    const struct arch_facts *facts = arch_facts_of(device->arch);
    if (number < usual_wheels->first)
        return facts && device->arch % 10 == 0 && facts->first_cuda > usual_wheels->cuda;
    for (size_t i = 0; i < sizeof usual_wheels / sizeof *usual_wheels; i++) {
        struct package package = torch_package_of(project, release, usual_wheels[i].cuda);
        if (number >= usual_wheels[i].first && number <= usual_wheels[i].last)
            return !wheel_covers(&package, device) ||
                   release_runtime_is_too_new(package.cuda, device->driver);
    }
    return false;
}

bool torch_is_ruled_out(const struct project *project, const struct package_file *release)
{
    if (strcmp(release->name, "torch") != 0 || release->is_conda || strchr(release->version, '+'))
        return false;
    /* For Windows, PyPI has only builds without CUDA. */
    bool is_out = project->is_windows;
    for (size_t i = 0; strcmp(project->machine, "x86_64") == 0 && i < project->devices->count; i++)
        is_out |= lacks(project, release, &project->devices->devices[i]);
    return is_out;
}

static unsigned patch_of(const char *version)
{
    struct cursor c = cursor_of_string(version);
    version_read(&c);
    return cursor_accept(&c, ".") ? cursor_decimal(&c) : 0;
}

const struct package_file *torch_companion_for(const struct package_file *torch,
                                               struct package_files offered)
{
    const struct package_file *best = NULL;
    unsigned release = version_of_string(torch->version);
    EACH_PACKAGE(it, offered) {
        bool is_vision = strcmp(it->name, "torchvision") == 0;
        unsigned wanted =
            is_vision ? VERSION(0, VERSION_MINOR(release) + TORCHVISION_LEAD) : release;
        unsigned own = version_of_string(it->version);
        if (own < wanted || (own == wanted && patch_of(it->version) <= patch_of(torch->version)))
            best = it;
    }
    /* The numbers of earlier releases do not line up, but each of them pins its torch. */
    return release >= VERSION(2, 1) ? best : NULL;
}

const char *other_name_of(const char *name, const struct device_list *list)
{
    for (size_t i = 0; i < sizeof plain_names / sizeof *plain_names; i++) {
        if (strcmp(plain_names[i].name, name) == 0 &&
            variant_may_fit(&(struct variant){.cuda = 12}, list->devices, list->count))
            return plain_names[i].for_cuda_12;
    }
    const struct variant *variant = variant_of(name);
    variant = variant ? variant_instead_of(variant, list->devices, list->count) : NULL;
    return variant ? variant->name : NULL;
}

const char *cuda_extras_of(const struct package_file *package)
{
    for (size_t i = 0; i < sizeof plain_names / sizeof *plain_names; i++) {
        if (strcmp(plain_names[i].name, package->name) == 0 &&
            version_of_string(package->version) >= plain_names[i].first)
            return plain_names[i].extras;
    }
    const struct variant *variant = variant_of(package->name);
    return variant ? variant->extra : NULL;
}

bool packages_share_files(const char *a, const char *b)
{
    const struct variant *one = variant_of(a), *other = variant_of(b);
    if (one && other)
        return one != other && strcmp(one->family, other->family) == 0;
    size_t length = strlen(a);
    return string_matches_any("nvidia-*-cu[0-9][0-9]", a) && length == strlen(b) &&
           strncmp(a, b, length - strlen("12")) == 0 && strcmp(a, b) != 0;
}

struct cuda_range cuda_range_for(const struct project *project)
{
    struct cuda_range range = {.highest = project->driver};
    for (size_t i = 0; i < project->devices->count; i++) {
        const struct arch_facts *facts = arch_facts_of(project->devices->devices[i].arch);
        if (facts && facts->first_cuda > range.lowest)
            range.lowest = facts->first_cuda;
        if (facts && facts->last_cuda && (!range.highest || facts->last_cuda < range.highest))
            range.highest = facts->last_cuda;
    }
    while (!release_has_toolkit(range.highest))
        range.highest -= VERSION(0, 1);
    return range;
}
