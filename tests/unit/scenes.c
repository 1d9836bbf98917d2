#include "tests/unit/scenes.h"

#include "base/files.h"
#include "policy/diagnosis/remedy.h"
#include "report/diagnosis_text.h"

#include <stdio.h>
#include <stdlib.h>

static struct scene *fresh_scene(void)
{
    static struct scene scene;
    text_deinit(&scene.words);
    scene = (struct scene){.d.from_runtime = true};
    return &scene;
}

void scene_add_gpu(struct scene *scene, unsigned arch)
{
    size_t index = scene->d.device_count++;
    scene->devices[index] = scene->devices[0];
    scene->devices[index].index = (int)index;
    scene->devices[index].arch = arch;
    scene->d.device = scene->d.devices = scene->devices;
}

struct scene *scene_of_images(const char *gpu, unsigned arch, unsigned driver, const char *targets)
{
    struct scene *scene = fresh_scene();
    snprintf(scene->devices[0].name, sizeof scene->devices[0].name, "%s", gpu);
    scene->devices[0].driver = driver;
    scene_add_gpu(scene, arch);
    scene->unit.images = scene->images;
    for (const char *at = targets; (at = strchr(at, '_'));) {
        bool ptx = at[-1] == 'e';
        char *end;
        struct image *image = &scene->images[scene->unit.image_count++];
        *image = (struct image){.kind = ptx ? IMAGE_PTX : IMAGE_CUBIN, .isa = ptx * VERSION(7, 0)};
        image->arch.number = (unsigned)strtoul(at + 1, &end, 10);
        image->arch.suffix = (char)(*end == ' ' ? 0 : *end);
        at = end;
    }
    scene->d.call = "cudaLaunchKernel";
    scene->d.code = ERROR_NO_IMAGE;
    scene->d.kernel = "_Z3addPf";
    scene->d.file = "/opt/app/libk.so";
    return scene;
}

struct scene *scene_of_driver(int code, const char *path, const char *release)
{
    static char folder[64];
    struct scene *scene = fresh_scene();
    scene->driver = (struct driver){.kernel_module = "570.26"};
    snprintf(scene->driver.release, sizeof scene->driver.release, "%s", release);
    if (path) {
        string_copy(folder, sizeof folder, path, (size_t)(path_name(path) - path - 1));
        scene->driver.library = (struct library){(char *)path, SEARCH_LIBRARY_PATH, folder, NULL};
        scene->driver.kind = driver_kind_of_path(path);
    }
    scene->d.call = code ? "cudaGetDeviceCount" : NULL;
    scene->d.code = code;
    scene->d.driver = &scene->driver;
    return scene;
}

void scene_set_package(struct scene *scene, enum package_manager manager, const char *name,
                       const char *version)
{
    scene->package = (struct package){.manager = manager, .cuda = package_cuda_of_version(version)};
    snprintf(scene->package.name, sizeof scene->package.name, "%s", name);
    snprintf(scene->package.version, sizeof scene->package.version, "%s", version);
    scene->d.package = &scene->package;
}

static void conclude(struct scene *scene)
{
    text_clear(&scene->words);
    if (scene->is_concluded)
        return;
    if (scene->unit.images)
        diagnosis_conclude(&scene->d, &scene->unit);
    else
        diagnosis_conclude_installation(&scene->d);
}

const char *scene_text(struct scene *scene)
{
    conclude(scene);
    if (scene->d.cause != CAUSE_NONE)
        diagnosis_text(&scene->words, &scene->d, (struct text_style){.error = true});
    return text_string(&scene->words);
}

const char *scene_remedies(struct scene *scene)
{
    conclude(scene);
    AUTO(remedies) remedies;
    remedies_init(&scene->d, &remedies);
    for (size_t i = 0; i < remedies.count; i++)
        text_printf(&scene->words, "%s%s\n", remedies.items[i].guess ? "? " : "",
                    text_string(&remedies.items[i].words));
    return text_string(&scene->words);
}
