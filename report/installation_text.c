#include "report/installation_text.h"

#include "report/rows.h"

struct label runtime_label(unsigned version)
{
    struct label label = version_label(version);
    if (version >= VERSION(11, 0) && VERSION_MINOR(version) == 0)
        label.text[strcspn(label.text, ".")] = 0;
    return label;
}

void describe_library(struct text *out, const struct library *library)
{
    static const char *const steps[] = {
        [SEARCH_PRELOAD] = "through LD_PRELOAD",
        [SEARCH_RPATH] = "through RPATH entry ",
        [SEARCH_LIBRARY_PATH] = "through LD_LIBRARY_PATH entry ",
        [SEARCH_RUNPATH] = "through RUNPATH entry ",
        [SEARCH_CACHE] = "through /etc/ld.so.cache",
        [SEARCH_SYSTEM] = "in a system folder",
        [SEARCH_ELSEWHERE] = "not on the loader's path",
    };
    text_printf_safe(out, "%s, %s", library->path, steps[library->step]);
    if (library->step == SEARCH_RPATH || library->step == SEARCH_RUNPATH ||
        library->step == SEARCH_LIBRARY_PATH)
        shell_add_word(out, library->entry);
    if (library->rpath_owner)
        text_printf_safe(out, " of %s", library->rpath_owner);
}

static void add_library_row(struct text *out, const char *label, const struct library *library)
{
    begin_row(out, label);
    describe_library(out, library);
    text_add(out, "\n");
}

void describe_driver_rows(struct text *out, const struct driver *driver, bool parts)
{
    if (driver->library.path)
        add_library_row(out, "libcuda", &driver->library);
    if (*driver->release)
        add_row_printf(out, "", "release %s%s\n", driver->release,
                       driver->kind == DRIVER_COMPAT ? ", from a forward-compatibility package"
                                                     : "");
    if (driver->other.path)
        add_library_row(out, "unused", &driver->other);
    begin_row(out, "module");
    if (*driver->kernel_module)
        text_printf(out, "release %s\n", driver->kernel_module);
    else
        text_add(out, driver->wsl ? "none: under WSL the driver runs in Windows\n"
                                  : "no NVIDIA kernel module is visible\n");
    for (size_t i = 0; parts && i < driver->part_count; i++)
        add_row_printf(out, i ? "" : "JIT", "%-30s %s\n", driver->parts[i].name,
                       driver->parts[i].present ? "found" : "not found");
}

void describe_installation_rows(struct text *out, const struct diagnosis *d)
{
    if (d->driver && d->cause != CAUSE_RUNTIME_MISSING)
        describe_driver_rows(out, d->driver, d->code == ERROR_JIT_NOT_FOUND);
    for (size_t i = 0; d->on_disk && i < d->on_disk->count; i++)
        add_library_row(out, i ? "" : "on disk", &d->on_disk->found[i]);
}

void describe_package(struct text *out, const struct package *package)
{
    text_printf_safe(out, "%s%s%s", package->name, *package->version ? " " : "", package->version);
    text_printf(out, " (%s)", package_manager_name(package->manager));
}
