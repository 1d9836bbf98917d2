#include "cli/input/input_options.h"
#include "cli/input/summary/stored_listing.h"
#include "report/image_text.h"
#include "report/installation_text.h"
#include "report/kernel_name.h"

static void add_targets(struct text *out, const struct target_counts *counts, bool counted)
{
    for (size_t i = 0; i < counts->count; i++) {
        text_printf(out, "%s%s", i ? " " : "", target_label(&counts->targets[i].target).text);
        if (counted)
            text_printf(out, "=%zu", counts->targets[i].count);
    }
}

static void add_section(struct text *out, const struct listed_section *section)
{
    text_printf(out, "  %zu %s", section->units, section->units == 1 ? "unit" : "units");
    text_add(out, section->in_frames ? " in zstd frames" : "");
    text_add(out, *section->name ? " in " : "");
    text_printf_safe(out, "%s%s", section->name,
                     section->already_linked ? ", already linked: " : ": ");
    add_targets(out, &section->images, section->units > 1);
    text_add(out, "\n");
}

static void add_file(struct text *out, const struct input_file *file)
{
    const struct listing *listing = &summary_of(file)->listing;
    add_file_and_image(out, file);
    if (file->package) {
        text_add(out, ", from ");
        describe_package(out, file->package);
    }
    text_add(out, file->error ? " (damaged: the list is not whole)\n" : "\n");
    for (size_t i = 0; i < listing->section_count; i++)
        add_section(out, &listing->sections[i]);
    AUTO(text) name = {0};
    for (const struct listed_kernel *kernel = listing->kernels; kernel; kernel = kernel->hh.next) {
        text_clear(&name);
        kernel_name(&name, kernel->name);
        text_printf_safe(out, "    %s  [", text_string(&name));
        add_targets(out, &kernel->images, false);
        text_add(out, "]\n");
    }
    out->failed |= name.failed;
    if (listing->unreadable_images)
        text_printf(out, "    and any kernels of %zu images whose contents cannot be read\n",
                    listing->unreadable_images);
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        {"kernels", no_argument, NULL, 'k'},
        {"python", required_argument, NULL, 'p'},
        {"json", no_argument, NULL, 'j'},
        {0},
    };
    AUTO(inputs) inputs = {0};
    bool json = false, with_kernels = false;
    for (int option;
         (option = command_next_option(&list_command, argc, argv, "", options)) != -1;) {
        if (option == 'p')
            inputs_add_python(&inputs, &list_command, optarg);
        json |= option == 'j';
        with_kernels |= option == 'k';
    }
    while (optind < argc)
        inputs_add(&inputs, argv[optind++], NULL);
    if (!inputs.count)
        command_refuse(&list_command, "give a PATH to list, or --python");

    /* Damage is looked for only if every image is unpacked anyway. */
    struct summary_options wanted = {
        {.inspected = with_kernels ? SIZE_MAX : 0, .scope = json ? SCAN_ALL : 0},
        true,
        with_kernels};
    struct input_file *files = summaries_read(inputs, &wanted, true);
    inputs_end(files);
    struct text out = {0};
    bool found = false, failed = false, is_untold = false;
    for (const struct input_file *file = files; file; file = file->next) {
        bool has_images = summary_of(file)->listing.images.count;
        if (has_images && !json)
            add_file(&out, file);
        found |= has_images;
        failed |= file->error != INPUT_OK;
        is_untold |= file->result != NULL;
    }
    if (is_untold && !found)
        command_complain("no CUDA device code was found");
    if (json)
        stored_listing_write(&out, files);
    summaries_free(files);
    command_print(&out);
    return found && !failed ? STATUS_YES : STATUS_UNKNOWN;
}

const struct command list_command = {
    .name = "list",
    .summary = "Show which images and kernels files hold",
    .usage = "[--kernels] [--python PATH] [--json] PATH...",
    .help =
        "Takes the same PATHs as `kimg check`. sm_86 is a cubin, compute_86 is PTX, and lto_86\n"
        "is code for link-time optimisation; sm_86=12 means that there are twelve.\n\n"
        "  --kernels       also name each kernel and its images, which unpacks them all\n"
        "  --python PATH   list all that this interpreter or environment can import\n"
        "  --json          the result for tools\n\n"
        "Exit status: 0, or 2 if there is no device code or a file is unreadable or damaged.\n",
    .run = run,
};
