#include "report/diagnosis_json.h"

#include "base/array.h"
#include "report/diagnosis_text.h"
#include "report/image_text.h"
#include "report/installation_text.h"
#include "report/kernel_name.h"

void json_put_version(struct text *out, const char *key, unsigned version)
{
    if (version)
        json_put_string(out, key, version_label(version).text);
}

void json_put_device(struct text *out, const char *key, const struct device *device)
{
    if (!json_open_or_null(out, key, device))
        return;
    if (device->index >= 0)
        json_put_number(out, "index", device->index);
    else
        json_put_string(out, "index", NULL);
    json_put_string(out, "name", *device->name ? device->name : NULL);
    json_put_string(out, "arch", target_label(&(struct image){.arch = {device->arch, 0}}).text);
    json_put_version(out, "driver", device->driver);
    if (device->driver_branch)
        json_put_number(out, "driver_branch", device->driver_branch);
    json_close(out, '}');
}

static void put_names(struct text *out, const char *symbol)
{
    AUTO(text) name = {0};
    kernel_name(&name, symbol);
    json_put_text(out, "name", &name);
    json_put_string(out, "symbol", symbol);
}

void json_put_kernel(struct text *out, const char *symbol)
{
    if (!json_open_or_null(out, "kernel", symbol))
        return;
    put_names(out, symbol);
    json_close(out, '}');
}

void json_put_image(struct text *out, const struct image *image, const struct device *device)
{
    AUTO(text) value = {0};
    json_put_string(out, "target", target_label(image).text);
    json_put_version(out, "isa", image->isa);
    json_put_version(out, "toolkit", image->toolkit);
    if (device) {
        json_put_bool(out, "fits", fit_loads(fit_image(image, device)));
        describe_fit(&value, image, device);
        json_put_text(out, "reason", &value);
    }
}

void json_put_images(struct text *out, const struct unit *unit, const struct device *device)
{
    json_open(out, "images", '[');
    for (size_t i = 0; unit && i < unit->image_count; i++) {
        json_open(out, NULL, '{');
        json_put_image(out, &unit->images[i], device);
        json_close(out, '}');
    }
    json_close(out, ']');
}

void json_put_remedies(struct text *out, const struct diagnosis *d)
{
    AUTO(remedies) remedies;
    remedies_init(d, &remedies);
    AUTO(text) value = {0};
    json_open(out, "remedies", '[');
    EACH_ITEM(const struct remedy, remedy, remedies.items, remedies.count) {
        text_printf(&value, "%s%s", remedy->guess ? "(a guess) " : "", text_string(&remedy->words));
        value.failed |= remedy->words.failed;
        json_put_text(out, NULL, &value);
    }
    json_close(out, ']');
}

static const char *or_null(const char *string)
{
    return *string ? string : NULL;
}

void json_put_package(struct text *out, const struct package *package)
{
    if (!json_open_or_null(out, "package", package))
        return;
    json_put_string(out, "name", package->name);
    json_put_string(out, "version", or_null(package->version));
    json_put_string(out, "manager", package_manager_name(package->manager));
    json_close(out, '}');
}

static void json_put_library(struct text *out, const char *key, const struct library *library)
{
    static const char *const steps[] = {
        [SEARCH_PRELOAD] = "LD_PRELOAD",
        [SEARCH_RPATH] = "RPATH",
        [SEARCH_LIBRARY_PATH] = "LD_LIBRARY_PATH",
        [SEARCH_RUNPATH] = "RUNPATH",
        [SEARCH_CACHE] = "ld.so.cache",
        [SEARCH_SYSTEM] = "system",
        [SEARCH_ELSEWHERE] = "",
    };
    if (!json_open_or_null(out, key, library->path))
        return;
    json_put_string(out, "path", library->path);
    json_put_string(out, "through", or_null(steps[library->step]));
    json_put_string(out, "entry", library->entry);
    json_close(out, '}');
}

void json_put_libraries(struct text *out, const char *key, const struct library_versions *libraries)
{
    json_open(out, key, '[');
    for (size_t i = 0; i < libraries->count; i++)
        json_put_library(out, NULL, &libraries->found[i]);
    json_close(out, ']');
}

void json_put_driver(struct text *out, const struct driver *driver)
{
    static const char *const kinds[] = {
        [DRIVER_ABSENT] = "absent",
        [DRIVER_HOST] = "host",
        [DRIVER_STUB] = "stub",
        [DRIVER_COMPAT] = "compat",
    };
    json_open(out, "driver", '{');
    json_put_string(out, "kind", kinds[driver->kind]);
    json_put_library(out, "library", &driver->library);
    json_put_string(out, "release", or_null(driver->release));
    json_put_string(out, "kernel_module", or_null(driver->kernel_module));
    json_put_version(out, "cuda", driver->cuda);
    json_put_library(out, "other", &driver->other);
    json_open(out, "absent_parts", '[');
    for (size_t i = 0; i < driver->part_count; i++) {
        if (!driver->parts[i].present)
            json_put_string(out, NULL, driver->parts[i].name);
    }
    json_close(out, ']');
    json_close(out, '}');
}

static void put_installation(struct text *out, const struct diagnosis *d)
{
    if (d->driver)
        json_put_driver(out, d->driver);
    if (d->runtime)
        json_put_string(out, "runtime", runtime_label(d->runtime).text);
    if (d->missing)
        json_put_string(out, "missing", d->missing);
    if (d->on_disk)
        json_put_libraries(out, "on_disk", d->on_disk);
}

void json_put_cause(struct text *out, const struct diagnosis *d)
{
    AUTO(text) summary = {0};
    diagnosis_summary(&summary, d);
    json_put_string(out, "cause", cause_name(d->cause));
    json_put_text(out, "summary", &summary);
}

static void put_next_fault(struct text *out, const struct diagnosis *d)
{
    struct diagnosis next;
    struct device device;
    if (!diagnosis_next(d, &next, &device))
        return;
    json_open(out, "also", '{');
    json_put_cause(out, &next);
    json_put_remedies(out, &next);
    json_close(out, '}');
}

static void put_error(struct text *out, const struct diagnosis *d)
{
    if (!json_open_or_null(out, "error", d->call))
        return;
    json_put_number(out, "code", d->code);
    json_put_string(out, "call", d->call);
    json_close(out, '}');
}

void json_put_diagnosis(struct text *out, const struct diagnosis *d)
{
    json_put_cause(out, d);
    json_put_bool(out, "certain", d->certain);
    put_error(out, d);
    json_put_device(out, "device", d->device);
    json_put_kernel(out, d->kernel);
    json_put_string(out, "file", d->file);
    json_put_bool(out, "in_memory", d->in_memory);
    json_put_package(out, d->package);
    json_put_string(out, "script", d->script);
    if (d->temporary_file)
        json_put_string(out, "temporary_file", d->temporary_file);
    if (d->caller) {
        json_open(out, "caller", '{');
        put_names(out, d->caller);
        json_put_string(out, "file", d->caller_file);
        json_close(out, '}');
    }
    json_put_images(out, d->unit, d->device);
    json_put_string(out, "driver_log", d->driver_log);
    json_put_string(out, "jit_log", d->jit_log);
    json_put_string(out, "rescue_note", d->rescue_note);
    put_installation(out, d);
    json_put_remedies(out, d);
    put_next_fault(out, d);
}
