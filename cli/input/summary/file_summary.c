#include "cli/input/summary/file_summary.h"

#include "cli/input/input_options.h"

const struct summary_options whole_summaries = {.code = {.inspected = SIZE_MAX, .scope = SCAN_ALL}};
const struct summary_options release_summaries = {
    {.inspected = SIZE_MAX, .scope = SCAN_ALL}, .with_listing = true, .with_kernels = true};

struct file_summary *file_summary_create(struct input_file *file, const struct source *bytes,
                                         const struct summary_options *options)
{
    struct file_summary *summary = NEW_OR_EXIT(struct file_summary);
    const char *name = input_file_name(file), *why;
    if (options->with_listing)
        listing_init(file, bytes, options->with_kernels, &summary->listing);
    if (options->code.scope) {
        enum read_result result =
            code_summary_init(bytes, name, &options->code, &summary->code, &why);
        input_file_note_read(file, result, why);
        host_facts_read(bytes, name, &summary->facts);
    }
    return summary;
}

void file_summary_destroy(struct file_summary *summary)
{
    code_summary_deinit(&summary->code);
    host_facts_deinit(&summary->facts);
    listing_deinit(&summary->listing);
    json_decref(summary->stored);
    free(summary);
}

static void examine(void *context, struct input_file *file, const struct source *bytes)
{
    const struct summary_options *options = context;
    struct file_summary *summary = file_summary_create(file, bytes, options);
    bool matters =
        summary->code.group_count ||
        (options->code.scope && host_facts_matter(&summary->facts, input_file_name(file)));
    /* What could be listed of a damaged file is still shown. */
    if (summary->listing.images.count || (matters && !file->error))
        file->result = summary;
    else
        file_summary_destroy(summary);
}

static void discard(UNUSED void *context, void *summary)
{
    file_summary_destroy(summary);
}

struct file_visitor summary_visitor(const struct summary_options *options)
{
    return (struct file_visitor){examine, discard, .context = (void *)options};
}

struct input_file *summaries_read(struct inputs inputs, const struct summary_options *options,
                                  bool shows_progress)
{
    struct file_visitor visitor = summary_visitor(options);
    visitor.advance = inputs_begin();
    visitor.advance = shows_progress ? visitor.advance : NULL;
    struct input_scan scan;
    input_scan_init(inputs, &visitor, &scan);
    summaries_free(scan.packages);
    return scan.files;
}

void summaries_free(struct input_file *files)
{
    struct file_visitor visitor = summary_visitor(NULL);
    input_files_destroy(files, &visitor);
}
