#include "policy/diagnosis/remedy.h"

#include "policy/diagnosis/offers.h"
#include "policy/diagnosis/torch_wheels.h"
#include "policy/rescue/plan.h"

/* Returns the lowest architecture to build for that is above `previous`, or 0. */
static unsigned next_arch(const struct diagnosis *d, const struct build_flag *flag, unsigned lowest,
                          unsigned highest, unsigned previous)
{
    unsigned own = build_flag_target(flag, d->device->arch);
    unsigned next = own > previous ? own : 0;
    for (size_t i = 0; i < d->device_count; i++) {
        unsigned arch = build_flag_target(flag, d->devices[i].arch);
        if (arch > previous && (!next || arch < next) &&
            release_range_has(lowest, highest, d->devices[i].arch))
            next = arch;
    }
    return next;
}

static void add_arch(struct text *out, enum notation notation, unsigned arch)
{
    if (notation == NOTATION_DOTTED)
        text_printf(out, "%u.%u", arch / 10, arch % 10);
    else if (notation == NOTATION_NUMBER || notation == NOTATION_SM)
        text_printf(out, "%s%u", notation == NOTATION_SM ? "sm_" : "", arch);
    else
        text_printf(out, "%sarch=compute_%u,code=sm_%u",
                    notation == NOTATION_GENCODE ? "-gencode=" : "", arch, arch);
}

void describe_build_setting(struct text *out, const struct diagnosis *d,
                            const struct build_flag *flag, unsigned lowest, unsigned highest)
{
    text_add(out, flag->before);
    for (unsigned arch = next_arch(d, flag, lowest, highest, 0); arch;) {
        add_arch(out, flag->notation, arch);
        arch = next_arch(d, flag, lowest, highest, arch);
        text_add(out, arch ? flag->separator : flag->after);
    }
}

static void add_build_name(struct text *out, const struct diagnosis *d)
{
    text_add(out, "install a build");
    if (d->package || d->file)
        text_printf_safe(out, " of %s", d->package ? d->package->name : path_name(d->file));
}

/* A name such as libcublas.so.13 or cupy-cuda13x holds one CUDA, so the build may have another. */
static void add_other_build(struct text *out, const struct diagnosis *d, unsigned lowest,
                            unsigned highest)
{
    const char *name = d->package ? d->package->name : d->file ? path_name(d->file) : NULL;
    if (name && (package_cuda_of_name(name) || package_is_part_of_cuda(name)))
        text_printf_safe(out, "replace %s with a counterpart", name);
    else
        add_build_name(out, d);
    text_printf(out, " that includes sm_%u", d->device->arch);
    describe_cuda_range(out, ", made for", lowest, highest);
}

static void add_arm_build(struct text *out, const struct diagnosis *d)
{
    add_build_name(out, d);
    text_add(out, arch_is_tegra(d->device->arch) ? " for Jetson that matches this JetPack release"
                                                 : " for aarch64");
}

static void offer_to_avoid_kernel(struct remedies *list)
{
    text_printf(offer(list, true),
                "another backend or option, or %s release: this code seems to be meant for other "
                "GPUs only",
                list->d->cause == CAUSE_DEVICE_TOO_OLD ? "an earlier" : "a later");
}

/*
 * `highest` is the newest toolkit whose output the driver takes, or 0. Where the code cannot be
 * rebuilt for this GPU, this offers what it can instead, and returns false.
 */
static bool offer_rebuild(struct remedies *list, unsigned highest, bool guess)
{
    const struct diagnosis *d = list->d;
    const struct build_flag *flag = build_flag_for(d->package, d->file, d->uses_torch);
    unsigned arch = d->device->arch, lowest = 0;
    if (!build_flag_target(flag, arch)) {
        /* A caller that doubts the rebuild has offered this already. */
        if (!guess)
            offer_to_avoid_kernel(list);
        return false;
    }
    if (!release_narrow(&lowest, &highest, arch))
        return false;
    /* Lists run from old to new, and where no toolkit serves both ends the new one is kept. */
    for (size_t i = d->device_count; i-- > 0;)
        release_narrow(&lowest, &highest, d->devices[i].arch);
    struct text *out = offer(list, guess);
    if (flag->notation == NOTATION_NONE) {
        add_other_build(out, d, lowest, highest);
        return false;
    }
    text_add(out, "rebuild with ");
    describe_build_setting(out, d, flag, lowest, highest);
    text_add(out, " from a clean tree");
    describe_cuda_range(out, ", using", lowest, highest);
    const struct arch_facts *facts = arch_facts_of(arch);
    if (!facts)
        text_printf(out, " (sm_%u is not in kimgshim's tables, which may be out of date)", arch);
    else if (highest && highest == facts->last_cuda)
        text_printf(out, " (later toolkits cannot target sm_%u)", arch);
    return true;
}

/* A toolkit whose cubins this driver loads is preferred to one that needs an upgrade. */
static bool offer_any_rebuild(struct remedies *list, bool guess)
{
    unsigned highest = release_newest_toolkit_for(diagnosis_driver_cuda(list->d));
    return offer_rebuild(list, release_range_has(0, highest, list->d->device->arch) ? highest : 0,
                         guess);
}

/* CUDA renumbers the GPUs that CUDA_VISIBLE_DEVICES lists, so the new value reuses its entries. */
static void add_visible_device(struct text *out, const char *visible, int index)
{
    for (int skip = index; visible && skip > 0; skip--)
        visible = strchr(visible, ',') ? strchr(visible, ',') + 1 : NULL;
    text_add(out, out->length ? "," : "");
    if (visible && *visible)
        text_add_bytes(out, visible, strcspn(visible, ","));
    else
        text_printf(out, "%d", index);
}

static void offer_other_gpus(struct remedies *list)
{
    const struct diagnosis *d = list->d;
    AUTO(text) visible = {0};
    for (size_t i = 0; d->unit && i < d->device_count; i++) {
        struct unit_fit fit = fit_unit(d->unit, &d->devices[i]);
        bool is_beside = d->devices[i].index >= 0 && d->devices[i].driver == d->device->driver;
        if (is_beside && fit.cause == CAUSE_NONE && fit.certain)
            add_visible_device(&visible, d->visible_devices, d->devices[i].index);
    }
    if (!visible.length && !visible.failed)
        return;
    /* For a device link this is a guess, because only the part that fails is at hand. */
    struct text *out = offer(list, d->linked);
    text_add(out, "use only the GPUs that this code fits: export CUDA_VISIBLE_DEVICES=");
    shell_add_word(out, text_string(&visible));
    out->failed |= visible.failed;
}

static void offer_jit(struct remedies *list)
{
    const struct diagnosis *d = list->d;
    if (!d->unit || !d->device || d->linked || d->rescue_note || d->policy_is_jit ||
        d->is_windows || !rescue_plan(d->unit, d->device).method)
        return;
    struct text *out = offer(list, true);
    text_add(out, "KIMG_POLICY=jit: ");
    if (cause_is_arch(d->cause))
        text_printf(out, "this code's PTX may compile for sm_%u", d->device->arch);
    else if (d->image && d->image->kind == IMAGE_PTX)
        text_add(out, "this PTX may be made acceptable to the driver");
    else
        text_add(out, "this code's PTX may load in place of the cubin");
}

/* Returns false unless the code came from a kernel cache. */
static bool offer_to_delete_cache(struct remedies *list, bool guess)
{
    const struct diagnosis *d = list->d;
    const char *path = d->kernel_cache ?: d->file;
    size_t length = d->kernel_cache ? strlen(path) : kernel_cache_length(path);
    if (!length)
        return false;
    struct text *out = offer(list, guess);
    text_add(out, "delete the kernel cache, so that this code is compiled again: rm -r");
    add_argument(out, "%s%.*s", *path == '-' ? "./" : "", (int)length, path);
    return true;
}

/* CUDA's libraries have to match the package that brought them, so they are not replaced alone. */
static bool came_with_another(const struct diagnosis *d)
{
    return main_package_of(d->site, d->package) != d->package;
}

static void for_architecture(struct remedies *list)
{
    const struct diagnosis *d = list->d;
    const struct arch_facts *facts = arch_facts_of(d->device->arch);
    bool specialised = d->host == HOST_FITS || wheel_covers(d->package, d->device);
    /* A rebuild may fail if the code needs its suffix or was left out for this GPU on purpose. */
    bool doubtful = specialised || (d->cause == CAUSE_ARCH_SPECIFIC &&
                                    (!d->unit || unit_is_arch_specific(d->unit)));
    bool prebuilt = d->package && !d->package->built_locally;
    bool is_jetson = facts && facts->tegra;
    if (d->in_memory && d->compiler_release && facts && d->compiler_release < facts->first_cuda)
        text_printf(offer(list, false),
                    "use the NVRTC of CUDA %s or later: this process has loaded %s, which predates "
                    "sm_%u",
                    version_label(facts->first_cuda).text, version_label(d->compiler_release).text,
                    d->device->arch);
    if (offer_to_delete_cache(list, list->count || d->cause == CAUSE_ARCH_SPECIFIC)) {
        offer_other_gpus(list);
        return;
    }
    bool replaced =
        !specialised && !d->in_memory && offer_other_release(list, !doubtful && !is_jetson);
    if (!replaced && is_jetson && prebuilt) {
        add_arm_build(offer(list, false), d);
        replaced = true;
    }
    offer_other_gpus(list);
    if (doubtful)
        offer_to_avoid_kernel(list);
    if (doubtful && !is_jetson)
        replaced |= offer_search(list, true);
    bool rebuilds = (!replaced || !came_with_another(d)) && offer_any_rebuild(list, doubtful);
    if (prebuilt && !replaced && rebuilds)
        add_other_build(offer(list, true), d, facts ? facts->first_cuda : 0,
                        facts ? facts->last_cuda : 0);
    offer_jit(list);
}

static bool nvrtc_wrote_image(const struct diagnosis *d)
{
    const struct release *maker = release_first_with_isa(d->image->isa);
    return d->image->kind == IMAGE_PTX && maker && maker->cuda <= d->compiler_release;
}

/* The shim sees only the code, so a compiler that is too new may be any of the three. */
static void add_older_compiler(struct text *out, const struct diagnosis *d, unsigned lowest,
                               unsigned highest)
{
    text_add(out, "have this code compiled by the NVRTC, NVVM or ptxas");
    describe_cuda_range(out, " of", lowest, highest);
    if (d->file && strcasestr(d->file, "triton"))
        text_add(out, ": point TRITON_PTXAS_PATH at that ptxas");
    else if (!d->package && d->image->kind == IMAGE_CUBIN)
        text_add(out, " (Triton takes TRITON_PTXAS_PATH)");
}

static void for_newer_code(struct remedies *list)
{
    const struct diagnosis *d = list->d;
    unsigned lowest = 0, highest = d->device->driver;
    bool replaced = !d->in_memory && offer_other_release(list, true);
    bool can_go_back = d->in_memory && release_narrow(&lowest, &highest, d->device->arch);
    bool has_command =
        can_go_back && nvrtc_wrote_image(d) && offer_compiler_package(list, lowest, highest);
    offer_newer_driver(list);
    if (can_go_back && !has_command)
        add_older_compiler(offer(list, false), d, lowest, highest);
    if (!d->in_memory && (!replaced || !came_with_another(d)))
        offer_rebuild(list, d->device->driver, false);
    offer_jit(list);
}

static void offer_other_compiler(struct remedies *list, unsigned highest)
{
    const struct diagnosis *d = list->d;
    unsigned lowest = 0, own = VERSION_MAJOR(d->compiler_release);
    bool is_conda = d->package && d->package->manager == MANAGER_CONDA;
    if (!release_narrow(&lowest, &highest, d->device->arch) ||
        ((d->compiler_user || !is_conda) && offer_compiler_package(list, lowest, highest)))
        return;
    struct text *out = offer(list, false);
    text_printf(out, "use the %s", d->compiler);
    describe_cuda_range(out, " of", lowest, highest);
    if (!d->package && !d->container_image && strcmp(d->compiler, "ptxas") != 0)
        text_add(out, ": point CUDA_HOME at such a toolkit");
    else if (VERSION_MAJOR(lowest) > own || (highest && VERSION_MAJOR(highest) < own))
        text_add(out, ", with packages that are built for that release");
}

/* A compiler that may never be used is not worth a change of packages, so the driver is first. */
static void for_compiler(struct remedies *list)
{
    const struct diagnosis *d = list->d;
    bool too_new = !cause_is_arch(d->cause), is_worth_it = d->compiler_user || !d->package;
    unsigned driver = d->device->driver;
    unsigned highest = d->writes_ptx ? driver : release_newest_toolkit_for(driver);
    offer_variant(list, d->compiler_user);
    if (too_new && !is_worth_it)
        offer_newer_driver(list);
    offer_other_compiler(list, too_new || d->compiler_user ? highest : 0);
    offer_upgrade(list);
    if (too_new && is_worth_it)
        offer_newer_driver(list);
}

static void offer_intact_copy(struct remedies *list)
{
    const struct diagnosis *d = list->d;
    const struct package *package = d->package;
    if (d->is_as_published && package)
        text_printf_safe(offer(list, false),
                         "install another release of %s: %s was published with this file",
                         package->name, package->version);
    else if (d->unit && unit_is_lfs_pointer(d->unit))
        text_add(offer(list, false), "fetch the real file: git lfs pull");
    else if (d->in_memory)
        text_add(offer(list, false),
                 "download or build the code again, and clear any cache that it came from");
    else if (package && !package->built_locally && *package->name != '-')
        offer_reinstall(list);
    else
        text_add(offer(list, false), "download, install or build this code again");
}

static void add_jit_setting(struct text *out, const struct diagnosis *d)
{
    if (d->container_image)
        text_printf(out, "%s%s=0",
                    d->in_apptainer ? IN_DEFINITION "%environment: export " : IN_DOCKERFILE "ENV ",
                    jit_variable(d->device, d->cause));
    else if (d->cause == CAUSE_JIT_FORCED && d->device->forced_by == JIT_BY_BOTH)
        text_add(out, "unset CUDA_FORCE_PTX_JIT CUDA_FORCE_JIT");
    else if (d->cause == CAUSE_JIT_DISABLED && d->device->disabled_by == JIT_BY_BOTH)
        text_add(out, "unset CUDA_DISABLE_PTX_JIT CUDA_DISABLE_JIT");
    else
        text_printf(out, "unset %s", jit_variable(d->device, d->cause));
}

/* There is no default, so that the compiler asks for each new cause. */
static void for_cause(struct remedies *list)
{
    const struct diagnosis *d = list->d;
    switch (d->cause) {
    case CAUSE_ARCH_SPECIFIC:
    case CAUSE_DEVICE_TOO_OLD:
    case CAUSE_DEVICE_TOO_NEW:
    case CAUSE_ARCH_GAP:
        for_architecture(list);
        break;
    case CAUSE_PTX_TOO_NEW:
    case CAUSE_IMAGE_TOO_NEW:
        for_newer_code(list);
        break;
    case CAUSE_IMAGE_CORRUPT:
    case CAUSE_FILE_MISSING:
        if (!offer_to_delete_cache(list, false))
            offer_intact_copy(list);
        offer_jit(list);
        break;
    case CAUSE_CONTAINER_REFUSED:
        offer_for_image(list);
        break;
    case CAUSE_JIT_DISABLED:
    case CAUSE_JIT_FORCED:
        add_jit_setting(offer(list, false), d);
        break;
    case CAUSE_JIT_MISSING:
        text_add(offer(list, !d->driver || !driver_absent_part(d->driver)),
                 "install the driver whole, JIT libraries included; for a container, update the "
                 "host's NVIDIA Container Toolkit");
        if (d->device && d->unit && !d->in_memory)
            offer_rebuild(list, release_newest_toolkit_for(d->device->driver), false);
        break;
    case CAUSE_JIT_FAILED:
        text_printf(offer(list, true),
                    "ptxas -arch=sm_%u on the PTX, to see the line that has to change",
                    d->device->arch);
        break;
    case CAUSE_DRIVER_MISSING:
        offer_for_missing_driver(list);
        break;
    case CAUSE_DRIVER_STUB:
    case CAUSE_DRIVER_MISMATCH:
        offer_for_shadowed_driver(list);
        break;
    case CAUSE_DRIVER_TOO_OLD:
        offer_for_old_driver(list);
        break;
    case CAUSE_DRIVER_TOO_NEW:
        text_printf(
            offer(list, false), "install a driver of branch %.3s, the last that supports sm_%u",
            release_of_cuda(release_last_driver_for(d->device->arch))->driver, d->device->arch);
        break;
    case CAUSE_WRONG_PROCESSOR:
        add_arm_build(offer(list, false), d);
        break;
    case CAUSE_CPU_ONLY:
        offer_cuda_build(list);
        break;
    case CAUSE_RUNTIME_MISSING:
        offer_for_missing_library(list);
        break;
    case CAUSE_KERNEL_MISSING:
        text_add(offer(list, false),
                 "check the kernel's name, and that no #if leaves it out for this target");
        break;
    case CAUSE_UNEXPLAINED:
    case CAUSE_NONE:
    case CAUSE_COUNT:
        break;
    }
}

void remedies_init(const struct diagnosis *d, struct remedies *ret)
{
    /* A text that has failed ignores what is added to it. */
    *ret = (struct remedies){d, .discarded.failed = true};
    if (d->compiler && d->cause != CAUSE_NONE) {
        for_compiler(ret);
        return;
    }
    if (d->sibling)
        text_printf_safe(offer(ret, true), "have the package load its other build, which fits: %s",
                         d->sibling);
    for_cause(ret);
}

void remedies_deinit(struct remedies *remedies)
{
    for (size_t i = 0; i < remedies->count; i++)
        text_deinit(&remedies->items[i].words);
}
