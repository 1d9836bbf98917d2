#include "base/string.h"
#include "cli/check/text/check_page.h"
#include "report/installation_text.h"

enum {
    SPECIALISED_SHOWN = 3,
    WIDEST_LABEL = 60,
    CELL_WIDTH = 13, /* It fits "likely fail" and a gap. */
    GAP = 2,
};

enum heading_line {
    HEADING_ARCH,
    HEADING_NAME,
    HEADING_DRIVER,
    HEADING_LINES,
};

struct table_line {
    const struct file_group *group; /* NULL for a heading */
    enum heading_line heading;
    struct text label; /* It starts with the indent. */
    bool has_rows_below;
};

struct verdict_table {
    struct text *out;
    const struct check *check;
    bool colour;
    const char *title;
    struct table_line *lines;
    size_t count;
    int label_width, *widths;
    bool has_star;
};

/* Counts characters and not bytes, so that an accent does not shift a row. */
static int width_of(const struct text *text)
{
    int width = 0;
    for (size_t i = 0; i < text->length; i++)
        width += (text->bytes[i] & 0xc0) != 0x80;
    return width;
}

/* A plain file or a wheel is its own package, which needs no second row. */
static bool is_its_own_group(const struct file_group *input)
{
    const struct input_file *file = input->first;
    return HASH_COUNT(input->parts) <= 1 &&
           (file->origin == INPUT_NAMED ||
            (file->origin == INPUT_IN_PACKAGE && input->parts && input->parts->package &&
             string_starts(file->path, file->input_name) &&
             file->path[strlen(file->input_name)] == '!'));
}

static void add_label(struct text *out, const struct file_group *group)
{
    if (!group->package) {
        text_add_safe(out, group->files[0]->file->path);
    } else if (group->is_cuda && group->other_packages) {
        text_printf(out, "%zu of CUDA's packages", group->other_packages + 1);
    } else {
        describe_package(out, group->package);
        if (group->other_packages)
            text_printf(out, " + %zu that it needs", group->other_packages);
    }
    AUTO(text) place = {0};
    if (group->package && group->has_namesake)
        package_place(&place, group->files[0]);
    if (place.length)
        text_printf_safe(out, " in %s", text_string(&place));
}

static void add_lines_of_input(struct verdict_table *table, const struct file_group *input)
{
    bool is_alone = !table->check->inputs->next;
    size_t own = table->count;
    if (!is_alone) {
        APPEND_OR_EXIT(table->lines, table->count, (struct table_line){.group = input});
        text_add_safe(&table->lines[own].label, input->first->input_name);
        if (is_its_own_group(input))
            return;
        table->title = "input";
    }
    for (const struct file_group *group = input->parts; group; group = group->hh.next) {
        if (!is_alone && !table->check->by_file && !group->blocks)
            continue;
        struct table_line line = {.group = group};
        text_add(&line.label, is_alone ? "" : "  ");
        add_label(&line.label, group);
        APPEND_OR_EXIT(table->lines, table->count, line);
        table->lines[own].has_rows_below = !is_alone;
    }
}

static void add_heading_lines(struct verdict_table *table)
{
    const struct check *check = table->check;
    bool shows[HEADING_LINES] = {
        [HEADING_ARCH] = true, [HEADING_DRIVER] = check_drivers_differ(check)};
    EACH_ITEM(const struct device, gpu, check->devices, check->device_count) {
        struct gpu_marks marks = check_gpu_marks(check, gpu);
        shows[HEADING_NAME] |= marks.name || marks.index;
    }
    for (enum heading_line line = 0; line < HEADING_LINES; line++) {
        if (shows[line])
            APPEND_OR_EXIT(table->lines, table->count, (struct table_line){.heading = line});
    }
}

static void add_heading(struct text *out, const struct device *device, enum heading_line line)
{
    const char *name = device->name;
    name += string_starts(name, "NVIDIA ") ? strlen("NVIDIA ") : 0;
    name += string_starts(name, "GeForce ") ? strlen("GeForce ") : 0;
    if (line == HEADING_ARCH)
        text_printf(out, "sm_%u", device->arch);
    else if (line == HEADING_DRIVER)
        check_driver_label(out, device);
    else if (device->index >= 0)
        text_printf(out, "GPU %d", device->index);
    else
        text_add_safe(out, name);
}

static void add_cell(struct text *out, const struct check *check, const struct table_line *line,
                     size_t device, bool colour)
{
    if (!line->group) {
        add_heading(out, &check->devices[device], line->heading);
        return;
    }
    const struct check_row *row = file_group_tally(line->group, device).worst;
    const char *start = !row || row->warning_reason ? "\033[33m"
                        : check_row_blocks(row)     ? "\033[1;31m"
                                                    : "\033[32m";
    text_printf(out, "%s%s%s", colour ? start : "", row ? check_row_cell(row) : "no code",
                colour ? "\033[0m" : "");
}

/* Returns the cell's width, and notes if it needs the footnote. */
static int measure_cell(struct verdict_table *table, const struct table_line *line, size_t device)
{
    AUTO(text) cell = {0};
    add_cell(&cell, table->check, line, device, false);
    table->has_star |= line->group && strchr(text_string(&cell), '*');
    return width_of(&cell);
}

/* With a single GPU, the output is a list, which has room for the reason. */
static void add_list_line(struct verdict_table *table, const struct table_line *line)
{
    const struct check_row *row = file_group_tally(line->group, 0).worst;
    struct text *out = table->out;
    AUTO(text) remark = {0};
    add_cell(out, table->check, line, 0, table->colour);
    text_printf(out, "%*s%s", CELL_WIDTH - measure_cell(table, line, 0), "",
                text_string(&line->label));
    if (!row || line->has_rows_below) {
        text_add(out, "\n");
        return;
    }
    if (row->diagnosis.cause != CAUSE_NONE)
        text_add(&remark, cause_name(row->diagnosis.cause));
    else if (line->group->count == 1 || row->verdict.kind != VERDICT_SPECIALISED)
        check_row_remark(&remark, row);
    text_printf(out, "%s%s\n", remark.length ? ": " : "", text_string(&remark));
    if (row->verdict.kind == VERDICT_SPECIALISED &&
        (table->check->by_file || row->file->origin == INPUT_NAMED))
        check_kernel_rows(out, "without", &row->verdict, SPECIALISED_SHOWN);
}

/* Columns are all alike while there is room, and otherwise only as wide as they need to be. */
static void choose_widths(struct verdict_table *table)
{
    size_t devices = table->check->device_count;
    EACH_ITEM(const struct table_line, line, table->lines, table->count) {
        int width = width_of(&line->label);
        if (width <= WIDEST_LABEL && width > table->label_width)
            table->label_width = width;
    }
    bool has_room = table->label_width + (int)devices * CELL_WIDTH <= PAGE_WIDTH;
    table->widths = or_exit(calloc(devices, sizeof *table->widths));
    for (size_t i = 0; i < devices; i++) {
        table->widths[i] = has_room ? CELL_WIDTH : 0;
        EACH_ITEM(const struct table_line, line, table->lines, table->count) {
            int width = measure_cell(table, line, i) + GAP;
            table->widths[i] = width > table->widths[i] ? width : table->widths[i];
        }
    }
}

/* Padding is added before the next cell that is not empty, so that no line ends in blanks. */
static void add_table_line(struct verdict_table *table, const struct table_line *line, size_t first,
                           size_t end)
{
    struct text *out = table->out;
    int room = table->label_width - width_of(&line->label);
    text_printf(out, "%s%s", text_string(&line->label), room < 0 ? "\n" : "");
    int padding = (room < 0 ? table->label_width : room) + GAP;
    for (size_t i = first; i < end; i++) {
        int width = measure_cell(table, line, i);
        text_printf(out, "%*s", width ? padding : 0, "");
        add_cell(out, table->check, line, i, table->colour);
        padding = (width ? 0 : padding) + table->widths[i] - width;
    }
    text_add(out, "\n");
}

/* The columns that do not fit on a line go into a further table. */
static void add_tables(struct verdict_table *table)
{
    size_t devices = table->check->device_count;
    text_add(&table->lines[0].label, table->title);
    choose_widths(table);
    for (size_t first = 0, end; first < devices; first = end) {
        int width = table->label_width + table->widths[first];
        for (end = first + 1; end < devices && width + table->widths[end] <= PAGE_WIDTH; end++)
            width += table->widths[end];
        text_add(table->out, first ? "\n" : "");
        EACH_ITEM(const struct table_line, line, table->lines, table->count)
            add_table_line(table, line, first, end);
    }
}

void check_table(struct text *out, const struct check *check, bool colour)
{
    struct verdict_table table = {out, check, colour, .title = "package or file"};
    if (check->device_count > 1)
        add_heading_lines(&table);
    for (const struct file_group *input = check->whole->parts; input; input = input->hh.next)
        add_lines_of_input(&table, input);
    for (size_t i = 0; i < table.count && check->device_count == 1; i++)
        add_list_line(&table, &table.lines[i]);
    if (check->device_count > 1)
        add_tables(&table);
    text_add(out, "\n");
    if (table.has_star)
        text_add(out, "* Its main code fits; it also has specialised units that do not.\n");
    for (size_t i = 0; i < table.count; i++)
        text_deinit(&table.lines[i].label);
    free(table.lines);
    free(table.widths);
}
