#include "base/array.h"
#include "policy/diagnosis/offers.h"
#include "policy/diagnosis/torch_wheels.h"
#include "policy/tables/cuda_libraries.h"
#include "policy/tables/variants.h"

#include <limits.h>
#include <sys/param.h>

#define TURING 75

static struct text *begin_command(struct remedies *list, const struct package *package, bool guess)
{
    struct text *out = offer_to_replace(list, package, guess);
    if (list->d->container_image)
        text_add(out, list->d->in_apptainer ? IN_DEFINITION "%post: " : IN_DOCKERFILE "RUN ");
    return out;
}

/* A project's next install would undo a change of packages, so `kimg fix` takes its place. */
static struct text *begin_change(struct remedies *list, const struct package *package, bool guess)
{
    if (!list->d->project)
        return begin_command(list, package, guess);
    offer_search(list, false);
    return &list->discarded;
}

/* A plain `pip` may belong to another environment than the one that was examined. */
static void add_pip(struct text *out, const struct site *site, const struct package *package,
                    const char *verb)
{
    const char *python = site ? site->python : NULL;
    if (package->manager == MANAGER_UV) {
        text_printf(out, "uv pip %s%s", verb, python ? " --python" : "");
        if (python)
            add_argument(out, "%s", python);
        return;
    }
    if (python && !site->pip_is_on_path) {
        shell_add_word(out, python);
        text_add(out, " -m ");
    }
    text_printf(out, "pip %s%s", verb, strcmp(verb, "uninstall") == 0 ? " -y" : "");
}

/* `specs` are quoted, and each follows a blank. */
static void add_conda(struct text *out, const struct diagnosis *d, bool again,
                      const struct text *specs)
{
    const char *tool = d->conda ? d->conda->tool : "conda";
    out->failed |= specs->failed;
    if (strcmp(tool, "pixi") == 0) {
        text_printf(out, "pixi %s%s", again ? "reinstall" : "add", text_string(specs));
        return;
    }
    text_printf(out, "%s install%s%s%s%s", tool, again ? " --force-reinstall" : "",
                text_string(specs), again ? "" : " -c conda-forge",
                d->container_image ? " -y" : "");
    if (d->conda && d->site) {
        text_add(out, " -p ");
        shell_add_word(out, d->site->folder);
    }
}

static unsigned oldest_arch(const struct diagnosis *d)
{
    unsigned oldest = d->device ? d->device->arch : UINT_MAX;
    for (size_t i = 0; i < d->device_count; i++)
        oldest = MIN(oldest, d->devices[i].arch);
    return oldest;
}

/* Lists the packages that require torch and move to the wheel with it, and those that it breaks. */
static void sort_dependents(const struct installed_package *torch, const struct wheel *wheel,
                            struct text *moving, struct text *broken)
{
    for (size_t i = 0; torch && i < torch->dependent_count; i++) {
        const struct dependent *dependent = &torch->dependents[i];
        const char *name = dependent->package->package.name;
        if (dependent->is_extra)
            continue;
        /* These are built for one CUDA, so they move even where the release stays. */
        if (wheel_index_has(name))
            add_argument(moving, "%s", name);
        else if (dependent->pins && !wheel->same_release)
            add_argument(broken, "%s", name);
    }
}

static void add_wheel(struct text *out, const char *version, const struct wheel *wheel,
                      const char *moving)
{
    unsigned tag = VERSION_MAJOR(wheel->cuda) * 10 + VERSION_MINOR(wheel->cuda);
    size_t length = strspn(version, "0123456789.");
    bool is_exact = wheel->same_release && (!version[length] || version[length] == '+');
    /* Without the tag or a forced reinstall, the installed wheel would satisfy the request. */
    if (*moving || !is_exact)
        text_add(out, " --force-reinstall");
    if (is_exact)
        text_printf(out, " torch==%.*s+cu%u", (int)length, version, tag);
    else
        text_printf(out, " 'torch==%s.*'", version_label(wheel->release).text);
    text_printf(out, "%s --index-url https://download.pytorch.org/whl/cu%u", moving, tag);
}

/* These are a shell comment, so that the whole line can be pasted. */
static void add_wheel_remarks(struct text *out, const struct diagnosis *d,
                              const struct package *torch, unsigned new_driver, const char *broken)
{
    AUTO(text) remarks = {0};
    if (new_driver) {
        text_add(&remarks, "; needs ");
        describe_driver_for_gpu(&remarks, new_driver, d->device ? d->device->arch : 0);
    }
    if (*broken)
        text_printf(&remarks, "; replace what pins the old torch too:%s", broken);
    /* An image's metadata is not read, so it is not known what requires torch there. */
    if (d->container_image)
        text_add(&remarks, "; add any torchvision, torchaudio or xformers that the image has");
    if (torch->manager == MANAGER_UV)
        text_add(&remarks, "; name this index in pyproject.toml too, or uv run undoes it");
    if (version_of_string(torch->version) > WHEELS_LAST_RELEASE)
        text_printf(&remarks, "; from a table that ends at torch %s and may be out of date",
                    version_label(WHEELS_LAST_RELEASE).text);
    if (remarks.length)
        text_printf(out, "  #%s", remarks.bytes + strlen(";"));
    out->failed |= remarks.failed;
}

/* Offers another of PyTorch's wheels. If that would break a package, a search comes first. */
static bool offer_wheel(struct remedies *list, bool may_search)
{
    const struct diagnosis *d = list->d;
    const struct package *torch = main_package_of(d->site, d->package);
    const struct device *oldest = gpu_with_oldest_driver(d);
    unsigned driver = diagnosis_driver_cuda(d), arch = d->device ? d->device->arch : 0;
    struct wheel wheel;
    if (!(d->device_count && wheel_choose(torch, d->devices, d->device_count,
                                          oldest ? oldest->driver : driver, &wheel)) &&
        !wheel_choose(torch, d->device, d->device != NULL, driver, &wheel))
        return false;
    unsigned first = MAX(VERSION(VERSION_MAJOR(wheel.cuda), 0), release_first_driver_for(arch));
    unsigned new_driver = driver && first > driver ? first : 0;
    /* Where the driver is the trouble, a wheel that needs another driver is no remedy. */
    if (new_driver && (!cause_is_arch(d->cause) || !release_driver_runs(new_driver, arch)))
        return false;
    AUTO(text) moving = {0}, broken = {0};
    sort_dependents(site_package(d->site, torch->name), &wheel, &moving, &broken);
    if (broken.length && may_search)
        offer_search(list, false);
    /* A later minor release runs on this driver only as far as it needs no PTX and no zstd. */
    bool guess = !d->device || (d->image && wheel.cuda > driver) || broken.length;
    struct text *out = begin_change(list, torch, guess);
    add_pip(out, d->site, torch, "install");
    add_wheel(out, torch->version, &wheel, text_string(&moving));
    add_wheel_remarks(out, d, torch, new_driver, text_string(&broken));
    out->failed |= moving.failed || broken.failed;
    return true;
}

/* Returns the variant that requires this one, or else the variant itself. */
static const struct variant *product_of(const struct variant *variant)
{
    return variant && variant->comes_with ? variant_of(variant->comes_with) : variant;
}

/* Variants share their files, so every one that is installed goes first, even the wanted one. */
static void add_variant(struct text *out, const struct diagnosis *d, const struct package *package,
                        const struct variant *wanted)
{
    unsigned own = variant_of(package->name)->cuda;
    add_pip(out, d->site, package, "uninstall");
    EACH_ITEM(const struct variant, old, cuda_variants, cuda_variant_count) {
        if (strcmp(product_of(old)->family, wanted->family) == 0 &&
            (d->site ? site_package(d->site, old->name) != NULL : old->cuda == own))
            text_printf(out, " %s", old->name);
    }
    text_add(out, " && ");
    add_pip(out, d->site, package, "install");
    /* If that CUDA's libraries are there, the extra could move them from under their owner. */
    char runtime[sizeof "nvidia-cuda-runtime-cu4294967295"];
    snprintf(runtime, sizeof runtime, "nvidia-cuda-runtime-cu%u", wanted->cuda);
    bool has_extra = wanted->extra && !site_package(d->site, runtime);
    AUTO(text) word = {0};
    text_add(&word, wanted->name);
    if (has_extra)
        text_printf(&word, "[%s]", wanted->extra);
    if (wanted->keeps_release)
        text_printf(&word, "==%s", package->version);
    add_argument(out, "%s", text_string(&word));
    out->failed |= word.failed;
    if (has_extra && wanted->before_turing && oldest_arch(d) < TURING)
        text_printf(out, " '%s'", wanted->before_turing);
}

/* Offers the same product under its name for another CUDA. */
bool offer_variant(struct remedies *list, const struct package *package)
{
    const struct diagnosis *d = list->d;
    package = main_package_of(d->site, package);
    if (!package || package->manager > MANAGER_UV || package->built_locally ||
        !package_is_plain(package))
        return false;
    const struct variant *own = product_of(variant_of(package->name));
    struct device device = {.arch = d->device ? d->device->arch : 0};
    device.driver = diagnosis_driver_cuda(d);
    /* If its own CUDA could serve, it is the release that is at fault. */
    if (!own || variant_may_fit(own, &device, 1))
        return false;
    const struct variant *other =
        d->device_count ? variant_instead_of(own, d->devices, d->device_count) : NULL;
    if (!other || !variant_may_fit(other, &device, 1))
        other = variant_instead_of(own, &device, 1);
    /* The name for a later CUDA may have begun after the installed release. */
    if (!other || (own->keeps_release && other->cuda > own->cuda))
        return false;
    add_variant(begin_change(list, package, other->is_narrow || !d->device), d, package, other);
    return true;
}

/*
 * conda-forge pins all of CUDA's packages through cuda-version, and before CUDA 12 had only one.
 * The solver would meet a pin with builds for the CPU, unless those for CUDA are asked for.
 */
static void add_conda_cuda(struct text *out, const struct diagnosis *d,
                           const struct package *package, unsigned lowest, unsigned highest)
{
    AUTO(text) specs = {0};
    bool is_old = package_is(package, "cudatoolkit") && lowest < VERSION(12, 0);
    const char *name = is_old ? "cudatoolkit" : "cuda-version";
    if (lowest == highest)
        text_printf(&specs, " %s=%s", name, version_label(lowest).text);
    else if (highest)
        text_printf(&specs, " '%s>=%s,<%s'", name, version_label(lowest).text,
                    version_label(highest + VERSION(0, 1)).text);
    else
        text_printf(&specs, " '%s>=%s'", name, version_label(lowest).text);
    for (const char *at = d->conda ? d->conda->cuda_builds : ""; *at; at = strchr(at, ' ') + 1)
        text_printf(&specs, " '%.*s=*=*cuda*'", (int)strcspn(at, " "), at);
    if (!d->conda && strstr(package->build, "cuda") && package_is_plain(package))
        text_printf(&specs, " '%s=*=*cuda*'", package->name);
    add_conda(out, d, false, &specs);
}

/*
 * In a conda environment, this offers the newest major release of CUDA that could serve. A driver
 * runs all of it, and a pin to the driver's minor release would often leave only builds for the
 * CPU.
 */
static bool offer_conda_cuda(struct remedies *list)
{
    const struct diagnosis *d = list->d;
    unsigned own = d->runtime;
    for (size_t i = 0; d->unit && i < d->unit->image_count; i++)
        own = own ?: d->unit->images[i].toolkit;
    unsigned lowest = 0, highest = release_newest_toolkit_for(diagnosis_driver_cuda(d));
    if (!d->device || !own || !d->package || d->package->manager != MANAGER_CONDA ||
        !release_narrow(&lowest, &highest, d->device->arch) ||
        (own >= lowest && (!highest || own <= highest)))
        return false;
    for (size_t i = d->device_count; i-- > 0;)
        release_narrow(&lowest, &highest, d->devices[i].arch);
    lowest = MAX(lowest, VERSION(VERSION_MAJOR(highest), 0));
    add_conda_cuda(begin_change(list, d->package, true), d, d->package, lowest, highest);
    return true;
}

/* A known build needs no search, so it comes first. */
bool offer_other_release(struct remedies *list, bool may_search)
{
    bool is_known = offer_wheel(list, may_search) || offer_variant(list, list->d->package) ||
                    offer_conda_cuda(list);
    return (may_search && offer_search(list, false)) || is_known;
}

/* Offers pip's command up to its requirement, which the caller adds. */
static struct text *begin_install(struct remedies *list, const struct package *package, bool guess,
                                  bool replaces)
{
    const struct site *site = site_package(list->d->site, package->name) ? list->d->site : NULL;
    struct text *out = begin_change(list, package, guess);
    if (replaces) {
        add_pip(out, site, package, "uninstall");
        add_argument(out, "%s", package->name);
        text_add(out, " && ");
    }
    add_pip(out, site, package, "install");
    return out;
}

/*
 * A compiler's package is replaced only if it holds nothing else. A program links one major release
 * of NVRTC, and only conda changes the program along with it.
 */
bool offer_compiler_package(struct remedies *list, unsigned lowest, unsigned highest)
{
    const struct diagnosis *d = list->d;
    const struct package *package = d->compiler_package;
    unsigned wanted = highest ?: lowest;
    if (!package || !package_is_compiler(package->name) || !release_has_toolkit(wanted))
        return false;
    struct text *out;
    if (package->manager == MANAGER_CONDA) {
        out = begin_change(list, package, false);
        add_conda_cuda(out, d, package, d->cause == CAUSE_PTX_TOO_NEW ? highest : lowest, highest);
    } else if (package->manager <= MANAGER_UV && wanted >= VERSION(11, 2) &&
               VERSION_MAJOR(wanted) == VERSION_MAJOR(d->compiler_release)) {
        /* It is a guess because pip breaks a package that pins its compiler. */
        out = begin_install(list, package, d->compiler, false);
        add_argument(out, highest ? "%s==%s.*" : "%s>=%s", package->name,
                     version_label(wanted).text);
    } else {
        return false;
    }
    text_printf(out, "  # in place of the %s of CUDA %s", d->compiler ?: "NVRTC",
                version_label(d->compiler_release).text);
    return true;
}

void offer_upgrade(struct remedies *list)
{
    const struct diagnosis *d = list->d;
    if (d->upgrade && d->compiler_user && d->compiler_user->manager <= MANAGER_UV)
        add_argument(begin_install(list, d->compiler_user, true, false), "%s", d->upgrade);
}

void offer_cuda_build(struct remedies *list)
{
    const struct diagnosis *d = list->d;
    if (offer_wheel(list, false))
        return;
    const char *wheel = d->framework->wheel;
    struct variant named = {.cuda = wheel ? package_cuda_of_name(wheel) : 0};
    if (d->project)
        offer_search(list, false);
    else if (wheel && d->package && d->package->manager <= MANAGER_UV &&
             package_is_plain(d->package) && (!named.cuda || variant_may_fit(&named, d->device, 1)))
        add_argument(begin_install(list, d->package, true, d->framework->replaces), "%s", wheel);
    else
        text_printf(offer_to_replace(list, d->package, true), "install a build of %s with CUDA",
                    d->framework->name);
}

bool offer_libraries(struct remedies *list)
{
    const struct diagnosis *d = list->d;
    if (!d->needed_count || !d->package || d->package->manager > MANAGER_CONDA)
        return false;
    bool is_conda = d->package->manager == MANAGER_CONDA;
    AUTO(text) specs = {0};
    for (size_t i = 0; i < d->needed_count; i++) {
        AUTO(text) name = {0}, spec = {0};
        if (!cuda_library_requirement(&name, d->needed[i], d->runtime, oldest_arch(d), is_conda))
            return false;
        add_argument(&spec, "%s", text_string(&name));
        if (!strstr(text_string(&specs), text_string(&spec)))
            text_add(&specs, text_string(&spec));
        specs.failed |= name.failed || spec.failed;
    }
    struct text *out = begin_change(list, d->package, false);
    if (is_conda) {
        add_conda(out, d, false, &specs);
    } else {
        add_pip(out, d->site, d->package, "install");
        text_printf(out, "%s  # %s", text_string(&specs), library_loading_advice(d->package->name));
        out->failed |= specs.failed;
    }
    return true;
}

void offer_reinstall(struct remedies *list)
{
    static const char *const commands[] = {
        [MANAGER_PIP] = " --force-reinstall --no-cache-dir --no-deps",
        [MANAGER_UV] = " --reinstall --no-cache --no-deps",
        [MANAGER_DPKG] = "apt-get install --reinstall",
        [MANAGER_PACMAN] = "pacman -S",
        [MANAGER_RPM] = "dnf reinstall",
    };
    const struct package *package = list->d->package;
    bool python = package->manager <= MANAGER_UV;
    struct text *out = begin_command(list, package, false);
    if (package->manager == MANAGER_CONDA) {
        AUTO(text) name = {0};
        add_argument(&name, "%s", package->name);
        add_conda(out, list->d, true, &name);
        return;
    }
    if (python)
        add_pip(out, list->d->site, package, "install");
    text_add(out, commands[package->manager]);
    add_argument(out, "%s%s%s", package->name, python ? "==" : "", python ? package->version : "");
}
