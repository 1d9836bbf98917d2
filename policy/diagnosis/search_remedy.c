#include "policy/diagnosis/offers.h"
#include "policy/tables/variants.h"

#ifdef __aarch64__
#define OWN_PROCESSOR "aarch64"
#else
#define OWN_PROCESSOR "x86_64"
#endif

/* Returns the --platform for a wheel: NULL for this machine's, and "" for one that has no CUDA. */
static const char *platform_of(const struct diagnosis *d)
{
    const char *tag = d->package->manager == MANAGER_CONDA ? "" : d->package->build;
    if (string_starts(tag, "win") || (d->is_windows && !*tag))
        return strcmp(tag, "win_arm64") == 0 ? "win_arm64" : "win_amd64";
    if (!*tag || strcmp(tag, "any") == 0 || strstr(tag, OWN_PROCESSOR))
        return d->is_windows ? "" : NULL;
    return strstr(tag, "aarch64") ? "linux_aarch64" : strstr(tag, "x86_64") ? "linux_x86_64" : "";
}

/* Returns the length of the path of the wheel on disk that holds the file, or 0. */
static size_t wheel_path_length(const char *file)
{
    const char *member = file ? strchr(file, '!') : NULL;
    size_t length = member ? (size_t)(member - file) : 0;
    return length > strlen(".whl") && string_starts(member - strlen(".whl"), ".whl") ? length : 0;
}

/* Returns 12 for a file that only Python 3.12 takes, going by its wheel's name or its folder. */
static unsigned python_of(const struct diagnosis *d, size_t wheel_length)
{
    const char *folder = d->container_image ? strstr(d->file, "/lib/python3.") : NULL;
    if (folder)
        return (unsigned)strtoul(folder + strlen("/lib/python3."), NULL, 10);
    const char *name = memrchr(d->file, '/', wheel_length) ?: d->file;
    const char *tag = memmem(name, wheel_length - (size_t)(name - d->file), "-cp3", strlen("-cp3"));
    char *end = NULL;
    unsigned minor = tag ? (unsigned)strtoul(tag + strlen("-cp3"), &end, 10) : 0;
    return end && string_starts(end, "-cp3") ? minor : 0;
}

/* Without the environment, the search sees one package, and cannot leave its name's CUDA. */
static bool can_search_alone(const struct diagnosis *d, const struct package *package,
                             bool has_wheel)
{
    const char *platform = platform_of(d);
    if (package->manager == MANAGER_CONDA || (platform && !*platform))
        return false;
    /* The default index has no release with a tag such as +cu128. */
    if (!has_wheel && (!package_is_plain(package) || strchr(package->version, '+')))
        return false;
    if (variant_of(package->name))
        return true;
    struct variant named = {.cuda = package_cuda_of_name(package->name)};
    return named.cuda ? variant_may_fit(&named, d->device, 1)
                      : !package_is_part_of_cuda(package->name);
}

static void add_lone_package(struct text *out, const struct diagnosis *d,
                             const struct package *package, size_t wheel_length)
{
    const char *platform = platform_of(d);
    unsigned python = python_of(d, wheel_length);
    /* With a platform, the search's command does not name this machine's Python. */
    if (platform || (d->container_image && python))
        text_printf(out, " --platform %s", platform ?: "linux_" OWN_PROCESSOR);
    if (python)
        text_printf(out, " --python-version 3.%u", python);
    if (wheel_length)
        add_argument(out, "%s%.*s", *d->file == '-' ? "./" : "", (int)wheel_length, d->file);
    else
        add_argument(out, "%s==%s", package->name, package->version);
}

/* Names each architecture once: in `left_out` if it needs another toolkit or driver. */
static void add_gpus(struct text *out, struct text *left_out, const struct diagnosis *d,
                     unsigned driver)
{
    const struct device *devices = d->device_count ? d->devices : d->device;
    unsigned lowest = 0, highest = 0;
    release_narrow(&lowest, &highest, d->device->arch);
    for (size_t i = d->device_count; i-- > 0;) {
        if (!driver || release_driver_runs(driver, devices[i].arch))
            release_narrow(&lowest, &highest, devices[i].arch);
    }
    for (size_t i = 0, named = 0; i < (d->device_count ?: 1); i++) {
        unsigned arch = devices[i].arch;
        size_t first = 0;
        while (devices[first].arch != arch)
            first++;
        if (first < i)
            continue;
        if (release_range_has(lowest, highest, arch) &&
            (!driver || release_driver_runs(driver, arch)))
            text_printf(out, "%ssm_%u", named++ ? "," : " --device ", arch);
        else
            text_printf(left_out, " sm_%u", arch);
    }
}

static void add_machine(struct text *out, struct text *left_out, const struct diagnosis *d)
{
    const struct device *oldest = gpu_with_oldest_driver(d);
    if (d->gpus_are_named)
        add_gpus(out, left_out, d, oldest ? oldest->driver : 0);
    if (oldest && oldest->driver_branch)
        text_printf(out, " --driver %u", oldest->driver_branch);
    else if (oldest && (oldest->driver_is_named || d->gpus_are_named))
        text_printf(out, " --driver %s", version_label(oldest->driver).text);
    else if (d->device->driver_is_named || (d->gpus_are_named && d->device->driver))
        text_add(out, " --driver any");
}

static bool search_may_help(const struct diagnosis *d, const struct package *package)
{
    /* It goes by the verdicts of `kimg check`, so it leaves alone whatever passes there. */
    if (!d->device || !package || package->manager > MANAGER_CONDA || package->built_locally ||
        d->after_search || d->in_memory || (d->unit && d->host == HOST_FITS) || d->sibling)
        return false;
    /* No release suits a driver that does not know the GPU, and without it this one may pass. */
    unsigned driver = d->device->driver;
    return cause_is_arch(d->cause) || !driver || release_driver_runs(driver, d->device->arch);
}

bool offer_search(struct remedies *list, bool guess)
{
    const struct diagnosis *d = list->d;
    const struct package *package = main_package_of(d->site, d->package);
    size_t wheel_length = d->site ? 0 : wheel_path_length(d->file);
    const char *subject = d->project;
    /* A user's own site belongs to no one interpreter. */
    if (!subject && d->site)
        subject = d->site->python ?: d->conda ? d->site->folder : d->environment;
    if (list->has_search || !search_may_help(d, package) ||
        (!subject && !can_search_alone(d, package, wheel_length)))
        return list->has_search;
    list->has_search = true;
    struct text *out = offer_to_replace(list, package, guess);
    AUTO(text) left_out = {0};
    text_add(out, "kimg fix");
    add_machine(out, &left_out, d);
    if (subject) {
        text_add(out, d->project ? " -r " : " --python ");
        shell_add_word(out, subject);
        text_add(out, d->project_options ?: "");
    } else {
        add_lone_package(out, d, package, wheel_length);
    }
    if (left_out.length)
        text_printf(out, "  # without%s, which another toolkit or driver has to serve",
                    text_string(&left_out));
    if (d->container_image && python_of(d, wheel_length))
        text_printf(out, "%s then put that release into the image", left_out.length ? ";" : "  #");
    out->failed |= left_out.failed;
    return true;
}
