#include "probe/machine/driver.h"

#include "probe/machine/settings.h"

/* These names and branches come from the contents of NVIDIA's driver packages. */
static const struct {
    const char *name;
    unsigned first_branch;
} parts[DRIVER_PART_LIMIT] = {
    {"libnvidia-ptxjitcompiler.so.1", 0},
    {"libnvidia-nvvm.so.4", 525},
    {"libnvidia-nvvm70.so.4", 575},
    {"libnvidia-tileiras.so", 590},
};

/* KIMG_NVIDIA_PROC serves sandboxes that mount the kernel module's files elsewhere. */
static const char *module_folder(void)
{
    const char *folder = setting_value(SETTING_NVIDIA_PROC);
    return folder ? folder : "/proc/driver/nvidia";
}

/* Copies a number such as 535.104.05 or 418.39 if `text` starts with one. */
static bool copy_release(const char *text, char *to, size_t size)
{
    size_t length = strspn(text, "0123456789.");
    bool is_release = strspn(text, "0123456789") >= 3 && memchr(text, '.', length);
    if (is_release)
        string_copy(to, size, text, length);
    return is_release;
}

static void read_module(struct driver *driver)
{
    AUTO_FREE char *text = file_read(module_folder(), "version", NULL);
    if (text)
        text[strcspn(text, "\n")] = 0;
    /* The open and the proprietary module put different words before the number. */
    for (const char *at = text; at && (at = strchr(at, ' '));) {
        if (copy_release(++at, driver->kernel_module, sizeof driver->kernel_module))
            break;
    }
}

enum driver_kind driver_kind_of_path(const char *path)
{
    const char *stubs = strstr(path, "/stubs/");
    if (stubs && stubs + strlen("/stubs/") == path_name(path))
        return DRIVER_STUB;
    return strstr(path, "/compat/") || strstr(path, "/cuda-compat/") ? DRIVER_COMPAT : DRIVER_HOST;
}

/* Follow links, because people link libcuda.so.1 to the stub to make a build succeed. */
static enum driver_kind classify(const char *path, char *release, size_t size)
{
    AUTO_FREE char *real = realpath(path, NULL);
    enum driver_kind kind = driver_kind_of_path(real ? real : path);
    const char *suffix = real ? strstr(path_name(real), ".so.") : NULL;
    if (suffix)
        copy_release(suffix + strlen(".so."), release, size);
    return kind;
}

static bool keep_other(void *context, const struct library *library)
{
    struct driver *driver = context;
    char release[sizeof driver->release] = "";
    if (classify(library->path, release, sizeof release) != DRIVER_HOST ||
        (*release && *driver->kernel_module && strcmp(release, driver->kernel_module) != 0) ||
        (driver->library.path && library_same_file(library->path, driver->library.path)))
        return true;
    library_copy(library, &driver->other);
    return false;
}

static bool has_part(const struct driver *driver, const char *name)
{
    /* A part that ends in ".so" has no soname link; its file name ends in the driver's release. */
    bool versioned = string_ends(name, ".so");
    AUTO_FREE char *file =
        string_printf("%s%s%s", name, versioned ? "." : "", versioned ? driver->release : "");
    AUTO(library) found = {0};
    const char *rpath_files[] = {driver->library.path, NULL};
    return !file || library_find(file, rpath_files, &found);
}

static void find_parts(struct driver *driver)
{
    unsigned long branch = strtoul(driver->release, NULL, 10);
    for (size_t i = 0; i < DRIVER_PART_LIMIT && parts[i].first_branch <= branch; i++)
        driver->parts[driver->part_count++] =
            (struct driver_part){parts[i].name, has_part(driver, parts[i].name)};
}

static enum container_kind find_container(void)
{
    if (getenv("APPTAINER_CONTAINER") || getenv("SINGULARITY_CONTAINER"))
        return CONTAINER_APPTAINER;
    if (getenv("KUBERNETES_SERVICE_HOST"))
        return CONTAINER_KUBERNETES;
    if (path_exists("/run", ".containerenv"))
        return CONTAINER_PODMAN;
    return path_exists("", ".dockerenv") ? CONTAINER_DOCKER : CONTAINER_NONE;
}

bool driver_init(const char *loaded, rpath_file_list rpath_files, struct driver *ret)
{
    *ret = (struct driver){.container = find_container(), .wsl = path_exists("/dev", "dxg")};
    ret->library_path = getenv("LD_LIBRARY_PATH");
    read_module(ret);
    if (loaded && !library_trace(loaded, rpath_files, &ret->library))
        return false;
    if (loaded || library_find(DRIVER_SONAME, rpath_files, &ret->library))
        ret->kind = classify(ret->library.path, ret->release, sizeof ret->release);
    library_each(DRIVER_SONAME, rpath_files, keep_other, ret);
    /* Under WSL the parts lie in Windows' driver store, where libcuda finds them by itself. */
    if (!ret->wsl && (ret->kind == DRIVER_HOST || ret->kind == DRIVER_COMPAT))
        find_parts(ret);
    return true;
}

void driver_deinit(struct driver *driver)
{
    library_deinit(&driver->library);
    library_deinit(&driver->other);
}

const char *driver_absent_part(const struct driver *driver)
{
    for (size_t i = 0; i < driver->part_count; i++) {
        if (!driver->parts[i].present)
            return driver->parts[i].name;
    }
    return NULL;
}

struct model_walk {
    void (*visit)(void *context, const char *model);
    void *context;
};

static bool read_model(void *context, const char *bus)
{
    const struct model_walk *walk = context;
    AUTO_FREE char *name = string_printf("gpus/%s/information", bus);
    AUTO_FREE char *text = name ? file_read(module_folder(), name, NULL) : NULL;
    char model[128];
    if (string_copy_field(model, sizeof model, text, "Model:"))
        walk->visit(walk->context, model + strspn(model, " \t"));
    return true;
}

void driver_each_gpu_model(void (*visit)(void *context, const char *model), void *context)
{
    AUTO_FREE char *folder = string_printf("%s/gpus", module_folder());
    if (folder)
        folder_each(folder, read_model, &(struct model_walk){visit, context});
}
