/*
 * A run-time compiler that cannot serve the GPU or the driver is a failure if the user chose a
 * package that does all its GPU work through it. Otherwise it may never be called, and is a
 * warning.
 */
#include "cli/check/rules/machine_faults.h"
#include "cli/check/rules/warnings.h"

static unsigned release_of(const struct input_file *file)
{
    return summary_of(file)->facts.compiler_release;
}

bool compiler_serves(const struct input_file *file, const struct input_file *user)
{
    const struct compiler_use *use = release_of(file) ? compiler_use_of(user->package) : NULL;
    unsigned major = use ? package_cuda_of_name(user->package->name) : 0;
    return use && string_matches_any(use->files, input_file_name(file)) &&
           input_files_share_machine(file, user) &&
           (!major || major == VERSION_MAJOR(release_of(file))) &&
           !(use->ignores_wheels && file->package && file->package->manager <= MANAGER_UV);
}

/*
 * Judges a compiler for the package of `user`, or for any program if that is NULL. Where there are
 * several to choose from, as in Triton, one that suits is enough.
 */
static void conclude(const struct check *check, const struct check_row *row,
                     const struct check_row *user, struct diagnosis *d)
{
    const struct compiler_use *general = compiler_of_file(input_file_name(row->file));
    const struct compiler_use *use = user ? compiler_use_of(user->file->package) : general;
    EACH_ROW_OF_DEVICE(other, check, row) {
        bool is_choice = user ? compiler_serves(other->file, user->file)
                              : release_of(other->file) && check_rows_share_package(row, other) &&
                                    compiler_of_file(input_file_name(other->file)) == general;
        if (!is_choice)
            continue;
        diagnosis_conclude_compiler(d, use, release_of(other->file));
        if (d->cause == CAUSE_NONE)
            return;
    }
    diagnosis_conclude_compiler(d, use, release_of(row->file));
    d->compiler_user = user ? user->file->package : NULL;
    d->compiler_package = row->file->package;
    d->site = d->site ?: user ? user->diagnosis.site : NULL;
}

const char *compiler_fault_of(const struct check *check, const struct check_row *row,
                              struct diagnosis *d)
{
    static const char warning[] = "kernels that it compiles at run time may fail";
    const struct check_row *judged = NULL;
    bool has_linker = false;
    EACH_ROW_OF_DEVICE(user, check, row) {
        has_linker |= input_files_share_machine(row->file, user->file) &&
                      file_links_ptx(input_file_name(user->file));
        if ((judged && (check_rows_share_package(judged, user) ||
                        (d->cause && package_is_chosen(check, judged)))) ||
            !compiler_serves(row->file, user->file))
            continue;
        judged = user;
        conclude(check, row, user, d);
    }
    if (judged && d->cause != CAUSE_NONE) {
        bool may_be_linked = has_linker && d->cause == CAUSE_PTX_TOO_NEW && d->upgrade;
        return package_is_chosen(check, judged) && !may_be_linked && !check->is_partial_install
                   ? NULL
                   : warning;
    }
    /* Every toolkit has an NVVM, which hardly any other program calls. */
    bool is_nvvm = strcmp(compiler_of_file(input_file_name(row->file))->compiler, "NVVM") == 0;
    if (!is_nvvm && !(judged && !row->file->package))
        conclude(check, row, NULL, d);
    return warning;
}
