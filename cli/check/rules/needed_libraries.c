/*
 * An environment or an image has to provide the CUDA libraries that its device code links. A wheel
 * or a loose file need not, since it is installed beside others.
 */
#include "cli/check/rules/machine_faults.h"

#include "base/string.h"
#include "probe/package/alternatives.h"

/* An archive's links are not listed, so a library is also known by its soname. */
static bool is_provided(const struct check *check, const struct check_row *row, const char *name)
{
    EACH_ROW_OF_DEVICE(other, check, row) {
        const struct input_file *file = other->file;
        const char *soname = summary_of(file)->facts.soname;
        if ((strcmp(input_file_name(file), name) == 0 || (soname && strcmp(soname, name) == 0)) &&
            input_files_share_machine(row->file, file) && !strstr(file->path, "/stubs/"))
            return true;
    }
    return false;
}

static enum library_place place_on_machine(const struct check *check, const struct check_row *row,
                                           const char *name)
{
    bool has_machine = row->file->input_kind != INPUT_IS_IMAGE;
    return has_machine ? check->find_library(name, row) : LIBRARY_ABSENT;
}

/* A file without device code may be optional, unless it links its package's compiler. */
static bool is_required(const struct check_row *row, const char *name)
{
    const struct compiler_use *use = compiler_use_of(row->file->package);
    return row->has_code || (use && string_matches_any(use->files, name));
}

static void find_own(const struct check *check, struct check_row *row)
{
    const struct words *needed = &summary_of(row->file)->facts.needed;
    EACH_ITEM(char *const, name, needed->items, needed->count) {
        if (is_required(row, *name) && !is_provided(check, row, *name) &&
            place_on_machine(check, row, *name) != LIBRARY_FOUND)
            words_add(&row->missing, "%s", *name);
    }
}

static bool are_builds_of_one(const struct check_row *a, const struct check_row *b)
{
    return a != b && b->has_code && check_rows_share_package(a, b) &&
           alternative_closeness(a->file->path, b->file->path);
}

/*
 * A package with a build for each CUDA loads the one whose libraries are there. Any other needs
 * those of all its files, so one remedy supplies them.
 */
static void widen_to_package(const struct check *check, struct check_row *row)
{
    EACH_ROW_OF_DEVICE(other, check, row) {
        if (are_builds_of_one(row, other) && !other->missing.count) {
            words_deinit(&row->missing);
            return;
        }
    }
    EACH_ROW_OF_DEVICE(other, check, row) {
        if (other != row && row->file->package && check_rows_share_package(row, other) &&
            !alternative_may_exist(input_file_name(other->file)))
            words_add_all(&row->missing, &other->missing);
    }
}

void needed_libraries_find(struct check *check)
{
    EACH_ITEM(struct check_row, row, check->rows, check->row_count) {
        if (row->in_environment)
            find_own(check, row);
    }
    EACH_ITEM(struct check_row, row, check->rows, check->row_count) {
        if (row->in_environment && row->missing.count)
            widen_to_package(check, row);
    }
}

const char *needed_libraries_warning(const struct check *check, const struct check_row *row)
{
    if (!row->in_environment || row->file->input_kind == INPUT_IS_IMAGE)
        return NULL;
    bool may_be_found = true;
    EACH_ITEM(char *const, name, row->missing.items, row->missing.count)
        may_be_found &= place_on_machine(check, row, *name) != LIBRARY_ABSENT;
    /* A launcher may set another library path, and some packages search the usual folders. */
    if (may_be_found || check->is_preflight)
        return "it fails unless the program finds CUDA's libraries by itself";
    return row->device->index < 0 ? "it fails unless that GPU's machine has CUDA's libraries"
                                  : NULL;
}
