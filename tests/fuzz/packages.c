/* Package records of every manager, on disk and inside images, and the loader's cache. */
#include "cli/common/alloc.h"
#include "cli/input/package_records.h"
#include "policy/diagnosis/remedy.h"
#include "probe/machine/library.h"
#include "probe/package/package_name.h"
#include "tests/fuzz/fuzz.h"

#include <ftw.h>
#include <sys/stat.h>
#include <unistd.h>

#define LIBRARY "usr/lib/libk.so"

/* Each is a link to the input, so an input that is any one of them is read as that. */
static const char *const record_paths[] = {
    "torch-2.8.0.dist-info/RECORD",
    "torch-2.8.0.dist-info/METADATA",
    "torch-2.8.0.dist-info/WHEEL",
    "torch-2.8.0.dist-info/INSTALLER",
    "torch-2.8.0.dist-info/direct_url.json",
    "torch/version.py",
    "conda-meta/k-1.0-0.json",
    "info/index.json",
    "var/lib/dpkg/info/k:amd64.list",
    "var/lib/dpkg/status",
    "var/lib/pacman/local/k-1-1/files",
    "var/lib/pacman/local/k-1-1/desc",
    "var/lib/rpm/Packages",
};

#define RECORD_COUNT (sizeof record_paths / sizeof *record_paths)

static char *top, *library;

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static void remove_tree(void)
{
    nftw(top, remove_one, 16, FTW_DEPTH | FTW_PHYS);
}

/* Returns the whole path, to free. */
static char *make_folders_for(const char *below, const char *name)
{
    char *path = or_exit(string_printf("%s/%s%s", top, below, name));
    for (char *slash = path + strlen(top); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = 0;
        mkdir(path, 0700);
    }
    return path;
}

/* An outer package owns the library too, which ends every search before this machine's records. */
static void make_tree(const char *input)
{
    top =
        or_exit(mkdtemp(or_exit(string_printf("%s/kimg-fuzz-XXXXXX", getenv("TMPDIR") ?: "/tmp"))));
    assert(atexit(remove_tree) == 0);
    library = make_folders_for("root/", LIBRARY);
    fclose(or_exit(fopen(library, "we")));
    for (size_t i = 0; i < RECORD_COUNT; i++) {
        char *path = make_folders_for("root/", record_paths[i]);
        assert(symlink(input, path) == 0);
        free(path);
    }
    char *path = make_folders_for("", "conda-meta/outer-1-0.json");
    FILE *outer = or_exit(fopen(path, "we"));
    fputs("[\"root/" LIBRARY "\"]", outer);
    fclose(outer);
    free(path);
}

/* The shim's search and the CLI's index have to agree. */
static void read_on_disk(void)
{
    struct package alone;
    struct input_file among = {.path = library};
    AUTO(package_records) records;
    package_records_init("", &among, &records);
    package_records_set_owners(&records);
    assert(package_of_file(library, &alone) && among.package);
    assert(alone.manager == among.package->manager && strcmp(alone.name, among.package->name) == 0);
    assert(strlen(alone.version) < sizeof alone.version &&
           strlen(alone.build) < sizeof alone.build);
    free(among.package);
    AUTO(sites) sites = {0};
    touch_string(main_package_of(sites_find(&sites, library, &alone), &alone)->name);
}

static void read_in_memory(const char *text)
{
    struct package package;
    struct input_file file = {.path = "image!/" LIBRARY};
    AUTO(package_records) records;
    package_records_init("image!/", &file, &records);
    for (size_t i = 0; i < RECORD_COUNT; i++) {
        package_of_metadata(record_paths[i], text, &package);
        if (package_records_want(record_paths[i]))
            package_records_add(&records, record_paths[i], text);
    }
    if (package_records_want(text))
        package_records_add(&records, text, LIBRARY "\n\"" LIBRARY "\"");
    package_records_set_owners(&records);
    free(file.package);
    package_of_name(text, &package);
    package_cuda_of_name(text);
    for (struct requirement line; requirement_next(&text, &line);)
        assert(*line.name && !line.name[strspn(line.name, PACKAGE_NAME_CHARACTERS)]);
}

static bool touch_path(void *context, const char *path)
{
    (void)context;
    touch_string(path);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct source file;
    const char *input = as_file(bytes, size, &file);
    if (!top)
        make_tree(input);
    read_on_disk();
    char *text = or_exit(strndup((const char *)bytes, size));
    read_in_memory(text);
    free(text);
    library_cache_each(cursor_over(bytes, size), touch_path, NULL);
    return 0;
}
