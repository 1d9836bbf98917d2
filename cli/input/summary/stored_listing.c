#include "cli/input/summary/stored_listing.h"

#include "base/json.h"
#include "base/string.h"
#include "cli/common/json_members.h"
#include "cli/input/summary/recorded_kernel.h"
#include "policy/tables/cuda_libraries.h"
#include "report/diagnosis_json.h"
#include "report/image_text.h"
#include "report/kernel_name.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/stat.h>

/* No sum of the counts in a listing can then overflow. */
#define COUNT_LIMIT UINT32_MAX
#define BYTES_LIMIT (1LL << 48)

/* These are the words that a stored listing has for some enums. */
static const char *const stored_places[] = {
    [PLACE_FATBIN] = "fatbin", [PLACE_RELOCATABLE] = "relocatable", [PLACE_ELSEWHERE] = "data"};

static const char *const stored_origins[] = {[INPUT_NAMED] = "named",
                                             [INPUT_IN_FOLDER] = "folder",
                                             [INPUT_IN_PACKAGE] = "package",
                                             [INPUT_IN_CONTAINER] = "image"};

static const char *const stored_errors[] = {
    [INPUT_DAMAGED] = "damaged", [INPUT_UNREADABLE] = "unreadable", [INPUT_MISSING] = "missing"};

static const char *const stored_processors[] = {
    [PROCESSOR_X86_64] = "x86-64", [PROCESSOR_AARCH64] = "aarch64", [PROCESSOR_POWER] = "power"};

static void put_targets(struct text *out, const struct target_counts *counts, bool counted)
{
    json_open(out, "images", counted ? '{' : '[');
    for (size_t i = 0; i < counts->count; i++) {
        struct label target = target_label(&counts->targets[i].target);
        if (counted)
            json_put_number(out, target.text, (long long)counts->targets[i].count);
        else
            json_put_string(out, NULL, target.text);
    }
    json_close(out, counted ? '}' : ']');
}

static void put_sections(struct text *out, const struct listing *listing)
{
    json_open(out, "sections", '[');
    for (size_t i = 0; i < listing->section_count; i++) {
        const struct listed_section *section = &listing->sections[i];
        json_open(out, NULL, '{');
        json_put_string(out, "name", *section->name ? section->name : NULL);
        json_put_bool(out, "zstd_frames", section->in_frames);
        json_put_bool(out, "already_linked", section->already_linked);
        json_put_number(out, "units", (long long)section->units);
        put_targets(out, &section->images, true);
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void put_kernels(struct text *out, const struct listing *listing)
{
    AUTO(text) name = {0};
    json_open(out, "kernels", '[');
    for (const struct listed_kernel *kernel = listing->kernels; kernel; kernel = kernel->hh.next) {
        json_open(out, NULL, '{');
        kernel_name(&name, kernel->name);
        json_put_text(out, "name", &name);
        json_put_string(out, "symbol", kernel->name);
        put_targets(out, &kernel->images, false);
        json_close(out, '}');
    }
    json_close(out, ']');
    json_put_number(out, "unreadable_images", (long long)listing->unreadable_images);
}

static void put_if_true(struct text *out, const char *key, bool value)
{
    if (value)
        json_put_bool(out, key, true);
}

static void put_group(struct text *out, const struct unit_group *group)
{
    json_open(out, NULL, '{');
    json_put_number(out, "units", (long long)group->units);
    json_put_bool(out, "has_kernels", group->has_kernels);
    json_put_bool(out, "already_linked", group->already_linked);
    json_put_string(out, "place", stored_places[group->place]);
    put_if_true(out, "linked", group->linked);
    put_if_true(out, "zstd_frames", group->in_frames);
    put_if_true(out, "link_output", group->is_link_output);
    json_put_number(out, "bytes", (long long)group->bytes);
    json_put_number(out, "counted_bytes", (long long)group->counted_bytes);
    json_put_number(out, "counted_kernels", (long long)group->kernels);
    json_put_number(out, "first_kernels", (long long)group->first_kernels);
    json_put_strings(out, "symbols", (const char *const *)group->symbols, group->symbol_count);
    if (group->unit.damage)
        json_put_string(out, "damage", group->unit.damage);
    json_open(out, "images", '[');
    EACH_ITEM(const struct image, image, group->unit.images, group->unit.image_count) {
        json_open(out, NULL, '{');
        json_put_image(out, image, NULL);
        json_put_bool(out, "zstd", image->packing == PACKING_ZSTD);
        put_if_true(out, "concatenated", image->is_member);
        if (image->damage)
            json_put_string(out, "damage", image->damage);
        json_close(out, '}');
    }
    json_close(out, ']');
    json_close(out, '}');
}

static void put_host_facts(struct text *out, const struct host_facts *facts)
{
    json_open(out, "host", '{');
    json_put_string(out, "processor", stored_processors[facts->processor]);
    json_put_bool(out, "windows", facts->is_windows);
    json_put_version(out, "runtime", facts->shared_runtime);
    json_put_version(out, "compiler_release", facts->compiler_release);
    json_put_string(out, "soname", facts->soname);
    json_put_strings(out, "needed", (const char *const *)facts->needed.items, facts->needed.count);
    json_close(out, '}');
}

static void put_file(struct text *out, const struct input_file *file, size_t position)
{
    const struct file_summary *summary = summary_of(file);
    json_open(out, NULL, '{');
    json_put_string(out, "file", file->path);
    json_put_string(out, "input", file->input_name);
    json_put_package(out, file->package);
    json_put_string(out, "error", file->why);
    put_targets(out, &summary->listing.images, true);
    put_sections(out, &summary->listing);
    json_open(out, "groups", '[');
    for (size_t i = 0; i < summary->code.group_count; i++)
        put_group(out, &summary->code.groups[i]);
    json_close(out, ']');
    if (summary->listing.names_kernels)
        put_kernels(out, &summary->listing);
    put_host_facts(out, &summary->facts);
    json_put_string(out, "origin", stored_origins[file->origin]);
    json_put_number(out, "position", (long long)position);
    json_put_string(out, "error_kind", stored_errors[file->error]);
    put_if_true(out, "as_published", file->is_as_published);
    if (file->package) {
        json_put_string(out, "package_build", file->package->build);
        json_put_version(out, "package_cuda", file->package->cuda);
        put_if_true(out, "built_locally", file->package->built_locally);
    }
    json_close(out, '}');
}

static void put_files(struct text *out, const struct input_file *files, bool with_code)
{
    json_open(out, with_code ? "files" : "files_without_code", '[');
    size_t position = 0;
    for (const struct input_file *file = files; file; file = file->next) {
        if (!file->result && !file->error)
            continue;
        if (with_code == (file->error || summary_of(file)->code.group_count))
            put_file(out, file, position);
        position++;
    }
    json_close(out, ']');
}

void stored_listing_write(struct text *out, const struct input_file *files)
{
    json_begin_document(out);
    put_files(out, files, true);
    put_files(out, files, false);
    json_end_document(out);
}

/* Passes over blanks and the byte order mark that Windows editors add. Returns the next byte. */
static int skip_padding(FILE *stream)
{
    int byte;
    while ((byte = getc(stream)) > 0 && strchr("\xef\xbb\xbf \t\r\n", byte)) {
    }
    return ungetc(byte, stream);
}

bool stored_listing_is_at(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return stat(path, &status) == 0 && S_ISFIFO(status.st_mode);
    FILE *stream = fopen(path, "re");
    bool is_json = stream && skip_padding(stream) == '{';
    if (stream)
        fclose(stream);
    return is_json;
}

static uint64_t amount(const json_t *object, const char *key)
{
    json_int_t value = json_number_of(object, key);
    return value > 0 && value < BYTES_LIMIT ? (uint64_t)value : 0;
}

/* Returns the index of the string object[key] among `names`, or 0 if it is not there. */
static unsigned stored_choice(const json_t *object, const char *key, const char *const *names,
                              size_t count)
{
    const char *name = json_string_of(object, key);
    for (unsigned i = 0; name && i < count; i++) {
        if (names[i] && strcmp(names[i], name) == 0)
            return i;
    }
    return 0;
}
#define STORED_CHOICE(object, key, names) \
    stored_choice(object, key, names, sizeof(names) / sizeof *(names))

static bool read_count(const json_t *value, size_t *ret)
{
    json_int_t count = json_integer_value(value);
    *ret = (size_t)count;
    return count > 0 && count <= COUNT_LIMIT;
}

static bool read_counts(json_t *owner, struct target_counts *ret)
{
    json_t *images = json_object_get(owner, "images"), *value;
    const char *label;
    json_object_foreach(images, label, value) {
        struct target_count item = {.target = image_of_label(label)};
        if (!read_count(value, &item.count))
            return false;
        APPEND_OR_EXIT(ret->targets, ret->count, item);
    }
    return json_is_object(images);
}

static bool read_sections(const json_t *sections, struct listing *ret)
{
    for (size_t i = 0; i < json_array_size(sections); i++) {
        json_t *object = json_array_get(sections, i);
        APPEND_OR_EXIT(ret->sections, ret->section_count, (struct listed_section){0});
        struct listed_section *section = &ret->sections[i];
        section->already_linked = json_flag_of(object, "already_linked");
        if (!read_count(json_object_get(object, "units"), &section->units) ||
            !read_counts(object, &section->images))
            return false;
    }
    return json_is_array(sections);
}

static bool read_group(const json_t *object, struct code_summary *code)
{
    APPEND_OR_EXIT(code->groups, code->group_count,
                   (struct unit_group){
                       .unit.damage = json_string_of(object, "damage"),
                       .place = STORED_CHOICE(object, "place", stored_places),
                       .linked = json_flag_of(object, "linked"),
                       .already_linked = json_flag_of(object, "already_linked"),
                       .in_frames = json_flag_of(object, "zstd_frames"),
                       .is_link_output = json_flag_of(object, "link_output"),
                       .bytes = amount(object, "bytes"),
                       .kernels = amount(object, "counted_kernels"),
                       .counted_bytes = amount(object, "counted_bytes"),
                       .has_kernels = !json_is_false(json_object_get(object, "has_kernels")),
                       .first_kernels = amount(object, "first_kernels"),
                   });
    struct unit_group *group = &code->groups[code->group_count - 1];
    unit_read_images(object, &group->unit);
    const json_t *symbols = json_object_get(object, "symbols");
    for (size_t i = 0; i < json_array_size(symbols); i++)
        APPEND_OR_EXIT(group->symbols, group->symbol_count,
                       or_exit(strdup(json_text_at(symbols, i))));
    return read_count(json_object_get(object, "units"), &group->units) &&
           json_is_array(json_object_get(object, "images"));
}

/* nvcc's link step adds a unit without kernels, whose target is rare beside the usual one. */
static bool is_stray(const struct listed_section *section, const struct target_count *item)
{
    EACH_ITEM(const struct target_count, usual, section->images.targets, section->images.count) {
        if (usual->target.kind == IMAGE_CUBIN && 4 * usual->count >= 3 * section->units)
            return !item->target.arch.suffix && 4 * item->count <= section->units;
    }
    return false;
}

/* Counts do not say which units have which images, so the first units are given them all. */
static void guess_groups(const struct listed_section *section, struct code_summary *code)
{
    for (size_t done = 0, end; done < section->units; done = end) {
        struct unit_group group = {.already_linked = section->already_linked, .has_kernels = true};
        end = section->units;
        EACH_ITEM(const struct target_count, item, section->images.targets, section->images.count) {
            if (item->count <= done || is_stray(section, item))
                continue;
            end = MIN(end, item->count);
            APPEND_OR_EXIT(group.unit.images, group.unit.image_count, item->target);
        }
        group.units = end - done;
        APPEND_OR_EXIT(code->groups, code->group_count, group);
    }
}

/*
 * What an earlier release did not store is taken in the file's favour. So if any group may lie in
 * data, all are taken to, and the file has no main code.
 */
static void complete_estimate(struct code_summary *code, const json_t *sections)
{
    enum unit_place place = sections ? PLACE_FATBIN : PLACE_ELSEWHERE;
    for (size_t i = 0; i < json_array_size(sections); i++) {
        const char *name = json_string_of(json_array_get(sections, i), "name");
        if (name && !string_matches_any(".nv_fatb* __nv_rel*", name))
            place = PLACE_ELSEWHERE;
    }
    EACH_ITEM(struct unit_group, group, code->groups, code->group_count) {
        group->place = group->already_linked ? PLACE_RELOCATABLE : place;
        group->is_link_output = group->units == 1;
    }
}

void code_summary_guess(const struct listing *listing, struct code_summary *ret)
{
    *ret = (struct code_summary){0};
    for (size_t i = 0; i < listing->section_count; i++)
        guess_groups(&listing->sections[i], ret);
    complete_estimate(ret, NULL);
}

static bool read_code(const json_t *groups, struct file_summary *ret)
{
    for (size_t i = 0; i < json_array_size(groups); i++) {
        if (!read_group(json_array_get(groups, i), &ret->code))
            return false;
    }
    ret->lacks_drivers = !groups;
    ret->is_estimate = !groups || !json_object_get(ret->stored, "host");
    if (ret->lacks_drivers)
        code_summary_guess(&ret->listing, &ret->code);
    else if (ret->is_estimate)
        complete_estimate(&ret->code, json_object_get(ret->stored, "sections"));
    return ret->code.group_count || !ret->is_estimate;
}

static bool read_kernels(const json_t *kernels, struct listing *ret)
{
    for (size_t i = 0; i < json_array_size(kernels); i++) {
        const json_t *object = json_array_get(kernels, i);
        const json_t *images = json_object_get(object, "images");
        const char *symbol = json_string_of(object, "symbol");
        if (!symbol)
            return false;
        struct listed_kernel *kernel = HASH_FIND_OR_ADD(ret->kernels, symbol, strlen(symbol));
        for (size_t j = 0; j < json_array_size(images); j++) {
            struct image target = image_of_label(json_string_value(json_array_get(images, j)));
            APPEND_OR_EXIT(kernel->images.targets, kernel->images.count,
                           (struct target_count){target, 1});
        }
    }
    return true;
}

static void read_host_facts(const json_t *file, struct host_facts *ret)
{
    const json_t *host = json_object_get(file, "host");
    const char *soname = json_string_of(host, "soname");
    *ret = (struct host_facts){
        .processor = STORED_CHOICE(host, "processor", stored_processors),
        .is_windows = json_flag_of(host, "windows"),
        .shared_runtime = version_of_string(json_string_of(host, "runtime")),
        .compiler_release = version_of_string(json_string_of(host, "compiler_release")),
        .soname = soname ? or_exit(strdup(soname)) : NULL,
    };
    const json_t *needed = json_object_get(host, "needed");
    for (size_t i = 0; i < json_array_size(needed); i++) {
        if (json_is_string(json_array_get(needed, i)))
            words_add(&ret->needed, "%s", json_string_value(json_array_get(needed, i)));
    }
}

static void read_package(const json_t *object, struct input_file *file)
{
    const json_t *stored = json_object_get(object, "package");
    if (!json_string_of(stored, "name"))
        return;
    struct package package = {
        .cuda = version_of_string(json_string_of(object, "package_cuda")),
        .built_locally = json_flag_of(object, "built_locally"),
    };
    snprintf(package.name, sizeof package.name, "%s", json_string_of(stored, "name"));
    snprintf(package.version, sizeof package.version, "%s", json_text_of(stored, "version"));
    snprintf(package.build, sizeof package.build, "%s", json_text_of(object, "package_build"));
    for (enum package_manager manager = MANAGER_PIP; manager <= MANAGER_RPM; manager++) {
        if (!strcmp(package_manager_name(manager), json_text_of(stored, "manager")))
            package.manager = manager;
    }
    input_file_set_package(file, &package);
}

static bool read_file(json_t *object, struct input_file **files)
{
    const char *path = json_string_of(object, "file");
    if (!path)
        return false;
    struct input_file *file =
        input_file_create(path, strchr(path, '!') ? INPUT_IN_PACKAGE : INPUT_IN_FOLDER);
    if (json_object_get(object, "origin"))
        file->origin = STORED_CHOICE(object, "origin", stored_origins);
    file->input_name = or_exit(strdup(json_string_of(object, "input") ?: path));
    DL_APPEND(*files, file);
    read_package(object, file);
    if (json_string_of(object, "error")) {
        file->is_as_published = json_flag_of(object, "as_published");
        input_file_fail(file, STORED_CHOICE(object, "error_kind", stored_errors) ?: INPUT_DAMAGED,
                        "%s", json_string_of(object, "error"));
        return true;
    }
    struct file_summary *summary = file->result = NEW_OR_EXIT(struct file_summary);
    summary->stored = json_incref(object);
    summary->code.picks_by_gpu = library_picks_kernels_by_gpu(input_file_name(file));
    summary->listing.unreadable_images = amount(object, "unreadable_images");
    read_host_facts(object, &summary->facts);
    return read_counts(object, &summary->listing.images) &&
           read_sections(json_object_get(object, "sections"), &summary->listing) &&
           read_kernels(json_object_get(object, "kernels"), &summary->listing) &&
           read_code(json_object_get(object, "groups"), summary);
}

struct input_file *stored_listing_read(const char *path, struct text *why)
{
    FILE *stream = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    if (!stream) {
        text_add(why, strerror(errno));
        return NULL;
    }
    skip_padding(stream);
    json_error_t error;
    json_t *document = json_loadf(stream, 0, &error);
    if (stream != stdin)
        fclose(stream);
    json_t *files = json_object_get(document, "files");
    if (!document)
        text_printf(why, "it is not valid JSON: line %d: %s", error.line, error.text);
    else if (json_number_of(document, "schema") > JSON_SCHEMA)
        text_add(why, "a later kimgshim wrote it");
    else if (!json_is_array(files))
        text_add(why, "it is not the output of `kimg list --json`");
    const json_t *others = json_object_get(document, "files_without_code");
    for (size_t i = 0; i < json_array_size(others); i++) {
        json_t *other = json_array_get(others, i);
        json_array_insert(files, MIN(amount(other, "position"), json_array_size(files)), other);
    }
    struct input_file *read = NULL;
    for (size_t i = 0; !why->length && i < json_array_size(files); i++) {
        if (!read_file(json_array_get(files, i), &read))
            text_printf(why, "entry %zu of \"files\" is not as `kimg list --json` writes it",
                        i + 1);
    }
    json_decref(document);
    if (why->failed)
        exit_out_of_memory();
    if (!why->length)
        return read;
    summaries_free(read);
    return NULL;
}
