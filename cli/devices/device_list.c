#include "cli/devices/device_list.h"

#include "base/string.h"
#include "cli/common/saved_text.h"
#include "cli/devices/gpu_groups.h"
#include "cli/devices/nvidia_smi.h"
#include "probe/machine/gpu_names.h"

#include <ctype.h>
#include <stdio.h>

enum {
    CELL_SIZE = 128,
    CELL_LIMIT = 64,
    /* A number outside this range is a typing error, or a model such as the 980. */
    LOWEST_ARCH = 20,
    HIGHEST_ARCH = 399,
    NO_COLUMN = CELL_LIMIT,
};

/* These lines stand between GPUs: nvidia-smi's date and MIG slices, and Slurm's other nodes. */
#define DECORATIONS "[MTWFS]*[0-9]:??:???2[0-9][0-9][0-9]* MIG*Device* *(null)* null)*"
/* A host that failed to list its GPUs says so in such words. */
#define FAILURES \
    "*fail* *error* *unable* *not[!a-z]* no[!a-z]* *:?no?* *denied* *refused* *timed?out*"
#define LIST_SEPARATORS ";, "
#define GRES_ENDS ":=,;(| \t\""
#define DIGITS "0123456789"
#define PADDING "] \t\"'()["

/* Reading stops at the first error, so the functions that take a reader need not return one. */
struct device_reader {
    struct device_list read;
    struct device_error error;
    const char *line;
    char cells[CELL_LIMIT][CELL_SIZE];
    size_t cell_count;
    /* These come from the last header of CSV. The separator is 0 until there is one. */
    char separator;
    size_t column_count, name_column, arch_column, driver_column;
    /* Its branch is set while the lines are those of nvidia-smi's own table. */
    struct written_driver banner;
};

unsigned device_arch_of_text(const char *text)
{
    /* It accepts a spreadsheet's "8.60", but not "7,50", which could be a list. */
    static struct extractor form = {
        "", "^[" PADDING "]*((sm|compute|cc)[_ -]*)?", "[0-9]{1,6}(\\.[0-9]0*|, ?[0-9])?",
        "a?f?(\\+ptx)?(-real)?(-virtual)?[" PADDING "]*$", .flags = REG_ICASE};
    char number[EXTRACT_SIZE], *minor;
    if (!extract(&form, text, number))
        return 0;
    unsigned arch = (unsigned)strtoul(number, &minor, 10);
    if (*minor)
        arch = arch * 10 + (unsigned)(*strpbrk(minor, DIGITS) - '0');
    return arch >= LOWEST_ARCH && arch <= HIGHEST_ARCH ? arch : 0;
}

void device_name_driver(struct device *device, struct written_driver driver)
{
    device->driver_is_named = true;
    device->driver = driver.cuda;
    device->driver_branch = driver.branch;
}

static bool have_same_driver(const struct device *a, const struct device *b)
{
    return a->driver_is_named == b->driver_is_named && a->driver == b->driver &&
           a->driver_branch == b->driver_branch;
}

bool device_list_add(struct device_list *list, const struct device *device)
{
    for (size_t i = 0; i < list->count && device->index < 0; i++) {
        struct device *known = &list->devices[i];
        if (known->arch != device->arch || !have_same_driver(known, device))
            continue;
        if (!*known->name)
            *known = *device;
        if (!*device->name || strcmp(known->name, device->name) == 0)
            return true;
    }
    if (list->count == DEVICE_LIST_LIMIT)
        return false;
    list->devices[list->count++] = *device;
    return true;
}

static void copy_trimmed(const char *text, size_t length, char ret[CELL_SIZE])
{
    for (; length && strchr(" \t\"'", *text); length--)
        text++;
    while (length && strchr(" \t\"'", text[length - 1]))
        length--;
    string_copy(ret, CELL_SIZE, text, length);
}

static void reject(struct device_reader *reader, enum device_error_kind kind, const char *word)
{
    reader->error.kind = kind;
    copy_trimmed(word, strlen(word), reader->error.word);
}

/* An `arch` of 0 means that the name is not understood. `driver` may be NULL. */
static void add(struct device_reader *reader, const char *name, unsigned arch,
                const struct written_driver *driver)
{
    struct device device = {.index = -1, .arch = arch};
    copy_trimmed(name, strlen(name), device.name);
    if (driver)
        device_name_driver(&device, *driver);
    if (!arch || !device_list_add(&reader->read, &device))
        reject(reader, arch ? DEVICE_TOO_MANY : DEVICE_NOT_UNDERSTOOD, name);
}

/* Reads a capability or a group's name. A '+' after either, or after a GPU, adds all later GPUs. */
static struct gpu_group group_of(const char *item)
{
    char start[CELL_SIZE];
    bool and_later = string_ends(item, "+");
    copy_trimmed(item, strlen(item) - and_later, start);
    struct gpu_group group = gpu_group_of_name(start);
    if (!group.first) {
        unsigned arch = device_arch_of_text(start);
        if (!arch && and_later && !strchr(start, ','))
            arch = gpu_arch_of_name(start);
        group = (struct gpu_group){arch, arch, .first_is_named = true};
    }
    group.last = and_later ? HIGHEST_ARCH : group.last;
    return group;
}

/* Returns false if the group is empty. */
static bool add_group(struct device_reader *reader, struct gpu_group group)
{
    for (unsigned arch = group.first; arch && arch <= group.last; arch++) {
        if ((group.first_is_named && arch == group.first) || gpu_group_holds(group, arch))
            add(reader, "", arch, NULL);
    }
    return group.first;
}

/* Tries `text` as a whole before splitting it at each separator in turn, since "8,6" is one GPU. */
static void add_items(struct device_reader *reader, const char *text, size_t length,
                      const char *separators)
{
    char item[CELL_SIZE], first[CELL_SIZE];
    copy_trimmed(text, length, item);
    bool may_be_one = length < CELL_SIZE && !strchr(item, ';');
    if (!*item || (may_be_one && add_group(reader, group_of(item))))
        return;
    unsigned arch = may_be_one && !strchr(item, ',') ? gpu_arch_of_name(item) : 0;
    /* GPU names contain spaces, so split at spaces only if the first word is no part of one. */
    copy_trimmed(item, strcspn(item, " "), first);
    if (arch || !*separators || (*separators == ' ' && !group_of(first).first)) {
        add(reader, item, arch, NULL);
        return;
    }
    for (const char *end = text + length; text < end && !reader->error.kind;) {
        const char *stop = memchr(text, *separators, (size_t)(end - text)) ?: end;
        add_items(reader, text, (size_t)(stop - text), separators + 1);
        text = stop + 1;
    }
}

/* `start` follows the "gpu:" of one of Slurm's generic resources, as in "Gres=gpu:v100:8". */
static void add_gres(struct device_reader *reader, const char *start)
{
    size_t length = strcspn(start, GRES_ENDS);
    char type[CELL_SIZE];
    copy_trimmed(start, length, type);
    if (start[length] != ':' && !type[strspn(type, DIGITS)]) {
        reject(reader, DEVICE_NO_MODEL, type);
    } else if (!add_group(reader, gpu_group_of_name(type))) {
        /* Sites add the memory's size without its unit, as in "a100_80". */
        if (!gpu_arch_of_name(type) && string_matches_any("*[-_][0-9][0-9]", type))
            type[strlen(type) - strlen("_80")] = 0;
        add(reader, type, gpu_arch_of_name(type), NULL);
    }
}

/* Reads a line that has one of nvidia-smi's GPUs or Slurm's. Returns false for any other. */
static bool read_tool_line(struct device_reader *reader)
{
    const char *line = reader->line;
    struct smi_line smi;
    bool is_smi = false;
    /* `echo $(nvidia-smi -L)` puts all the GPUs on one line. */
    for (const char *at = line; at && *at && !reader->error.kind; at = strstr(at + 1, "(UUID")) {
        nvidia_smi_read_line(at, &smi);
        if (!*smi.gpu)
            continue;
        add(reader, smi.gpu, gpu_arch_of_name(smi.gpu),
            reader->banner.branch ? &reader->banner : NULL);
        is_smi = true;
    }
    if (is_smi)
        return true;
    bool has_gres = false;
    for (const char *at = line; !reader->error.kind && (at = strstr(at, "gpu:")); at++) {
        if (at[strlen("gpu:")] == ' ' || (at > line && isalnum((unsigned char)at[-1])))
            continue;
        add_gres(reader, at + strlen("gpu:"));
        has_gres = true;
    }
    return has_gres;
}

/* Adds the GPUs that were read to `list`, unless there was an error. */
static bool commit(struct device_list *list, const struct device_reader *reader,
                   struct device_error *ret)
{
    *ret = reader->error;
    if (ret->kind == DEVICE_OK && reader->read.count == 0)
        ret->kind = DEVICE_NONE_GIVEN;
    for (size_t i = 0; ret->kind == DEVICE_OK && i < reader->read.count; i++)
        ret->kind = device_list_add(list, &reader->read.devices[i]) ? DEVICE_OK : DEVICE_TOO_MANY;
    return ret->kind == DEVICE_OK;
}

bool device_list_add_text(struct device_list *list, const char *text, struct device_error *ret)
{
    if (strpbrk(text, "\r\n"))
        return device_list_add_table(list, cursor_of_string(text), ret);
    struct device_reader reader = {.line = text};
    if (!read_tool_line(&reader))
        add_items(&reader, text, strlen(text), LIST_SEPARATORS);
    return commit(list, &reader, ret);
}

/* A header's cell may end in a remark in brackets, which can hold any separator. */
static char separator_of(const char *line)
{
    const char *separator = line + strcspn(line, ";|\t[");
    separator = *separator && *separator != '[' ? separator : strchr(line, ',');
    separator = separator ? separator : strpbrk(line, ";|\t");
    return (char)(separator ? *separator : '\n');
}

static void split_cells(struct device_reader *reader)
{
    const char *line = reader->line;
    char separator = (char)(reader->separator ? reader->separator : separator_of(line));
    reader->cell_count = 0;
    for (bool more = true; more && reader->cell_count < CELL_LIMIT;) {
        size_t length = 0;
        for (bool quoted = false; line[length] && (quoted || line[length] != separator); length++)
            quoted ^= line[length] == '"';
        copy_trimmed(line, length, reader->cells[reader->cell_count++]);
        more = line[length];
        line += length + more;
    }
}

/* Returns the first column whose cell matches one of the patterns, or NO_COLUMN. */
static size_t find_cell(const struct device_reader *reader, const char *patterns)
{
    size_t i = 0;
    while (i < reader->cell_count && !string_matches_any(patterns, reader->cells[i]))
        i++;
    return i < reader->cell_count ? i : NO_COLUMN;
}

static size_t find_either_cell(const struct device_reader *reader, const char *best,
                               const char *other)
{
    return find_cell(reader, find_cell(reader, best) == NO_COLUMN ? other : best);
}

static bool read_header(struct device_reader *reader)
{
    size_t name = find_either_cell(reader, "gpu?name gpuname gpu?model product?name", "name");
    size_t arch = find_cell(reader, "compute*cap*");
    if (name == NO_COLUMN && arch == NO_COLUMN)
        return false;
    reader->separator = separator_of(reader->line);
    reader->column_count = reader->cell_count;
    reader->name_column = name;
    reader->arch_column = arch;
    reader->driver_column =
        find_either_cell(reader, "kmd?ver*", "driver nvidia?driver gpu?driver *driver*ver*");
    return true;
}

static const char *cell_at(const struct device_reader *reader, size_t column)
{
    return column < reader->cell_count ? reader->cells[column] : "";
}

static bool is_known_name(const char *name)
{
    struct gpu_candidates models;
    gpu_matches(name, &models);
    return models.count;
}

/* The number may be a count, a temperature or a version, which would give a wrong answer. */
static bool contradicts(const char *name, unsigned arch)
{
    struct gpu_candidates models;
    gpu_matches(name, &models);
    for (size_t i = 0; i < models.count; i++) {
        if (models.models[i].arch == arch)
            return false;
    }
    return models.count;
}

/* `driver` is NULL if the table has no such column. Without a version, it is not known. */
static void add_row(struct device_reader *reader, const char *name, const char *capability,
                    const char *driver)
{
    /* A spreadsheet saves 9.0 as 9. */
    char padded[8];
    snprintf(padded, sizeof padded, "%.2s.0", strlen(capability) <= 2 ? capability : "");
    unsigned arch = device_arch_of_text(capability) ?: device_arch_of_text(padded);
    bool has_number = strpbrk(capability, DIGITS);
    arch = has_number ? arch : gpu_arch_of_name(name);
    struct written_driver version;
    if (has_number && contradicts(name, arch)) {
        copy_trimmed(capability, strlen(capability), reader->error.number);
        reject(reader, DEVICE_CONTRADICTED, name);
    } else if (!arch) {
        reject(reader, DEVICE_NOT_UNDERSTOOD, has_number || !*name ? capability : name);
    } else if (driver && !written_driver_read(driver, &version) && strpbrk(driver, DIGITS)) {
        reject(reader, DEVICE_BAD_DRIVER, driver);
    } else {
        add(reader, name, arch, driver ? &version : NULL);
    }
}

static void add_row_under_header(struct device_reader *reader)
{
    const char *name = cell_at(reader, reader->name_column);
    const char *capability = cell_at(reader, reader->arch_column);
    const char *driver = cell_at(reader, reader->driver_column);
    /* Reject extra cells, or an unquoted "7,5" would be read as 7.0, and a row with no GPU. */
    if (*cell_at(reader, reader->column_count) || !(*name || *capability))
        reject(reader, DEVICE_NOT_UNDERSTOOD, reader->line);
    else
        add_row(reader, name, capability, reader->driver_column == NO_COLUMN ? NULL : driver);
}

/* With no header, only "535.104.05" or "551.86" is a driver; "300.00" is a power limit. */
static bool looks_like_driver(const char *cell)
{
    struct written_driver driver;
    return written_driver_read(cell, &driver) && driver.branch && strpbrk(cell, ".,") &&
           !string_matches_any("???[.,]00", cell);
}

/* Without a header, a line with one name and one capability is a row, and any other is a list. */
static void add_bare_row(struct device_reader *reader)
{
    const char *name = NULL, *capability = NULL, *driver = NULL;
    size_t names = 0, capabilities = 0, drivers = 0;
    for (size_t i = 0; i < reader->cell_count; i++)
        drivers += looks_like_driver(reader->cells[i]);
    bool only_two = reader->cell_count - drivers == 2;
    for (size_t i = 0; i < reader->cell_count; i++) {
        const char *cell = reader->cells[i];
        /* "9" is 9.0 only if the name can confirm it. An old driver gives "[N/A]". */
        bool is_short = only_two && name && is_known_name(name) &&
                        string_matches_any("*N/A* [0-9] [0-9][0-9]", cell);
        if (looks_like_driver(cell)) {
            driver = cell;
        } else if (device_arch_of_text(cell) || is_short) {
            capability = cell;
            capabilities++;
        } else if (is_known_name(cell) && (gpu_arch_of_name(cell) || !ascii_is_digit(*cell))) {
            name = cell;
            names++;
        } else if (!name && ascii_is_letter(*cell)) {
            name = cell;
        }
    }
    if (names <= 1 && drivers <= 1 && reader->cell_count < CELL_LIMIT &&
        (capabilities == 1 ? name || driver : !capabilities && name && driver))
        add_row(reader, name ?: "", capability ?: "", driver);
    else
        add_items(reader, reader->line, strlen(reader->line), LIST_SEPARATORS);
}

static bool names_gpu(const struct device_reader *reader)
{
    for (size_t i = 0; i < reader->cell_count; i++) {
        if (ascii_is_letter(*reader->cells[i]) && is_known_name(reader->cells[i]))
            return true;
    }
    return find_cell(reader, "nvidia*[0-9]* geforce* tesla* quadro*") != NO_COLUMN;
}

/* A spreadsheet's sum of capabilities can look like one, so its row has to be left out. */
static bool is_decoration(const struct device_reader *reader)
{
    const char *line = reader->line + strspn(reader->line, PADDING ",;|+=-");
    /* A GPU's row in nvidia-smi's table has its PCI address. */
    bool in_frame = reader->banner.branch && !string_matches_any("*00:??:??.?*", line);
    bool is_total = find_cell(reader, "total total: totals grand?total sum") != NO_COLUMN;
    return !*line || *line == '#' || *line == '`' || in_frame ||
           ((is_total || string_matches_any(DECORATIONS, line)) && !names_gpu(reader));
}

/* Returns true if the line shows the form of what follows, so that a title may stand above it. */
static bool read_line(struct device_reader *reader)
{
    split_cells(reader);
    if (*reader->line == '#')
        return false;
    struct smi_line smi;
    nvidia_smi_read_line(reader->line, &smi);
    if (*reader->line == '|' && *smi.branch)
        return written_driver_read(smi.branch, &reader->banner);
    if (!strchr("|+", *reader->line))
        reader->banner = (struct written_driver){0};
    if (read_tool_line(reader))
        return true;
    if (is_decoration(reader))
        return false;
    if (read_header(reader))
        return true;
    reader->separator ? add_row_under_header(reader) : add_bare_row(reader);
    return false;
}

bool device_list_add_table(struct device_list *list, struct cursor bytes, struct device_error *ret)
{
    AUTO_FREE char *text = saved_text_decode(bytes);
    struct device_reader reader = {0};
    /* A line that is not understood is a title if a header follows before any GPU. */
    struct device_error title = {0}, *error = &reader.error;
    bool past_title = false;
    char *rest = text;
    for (size_t number = 1; rest && error->kind == DEVICE_OK; number++) {
        rest += strspn(rest, " ");
        reader.line = strsep(&rest, "\n");
        bool is_header = read_line(&reader);
        error->line = error->kind == DEVICE_OK ? 0 : number;
        if (is_header && !past_title)
            title.kind = DEVICE_OK;
        past_title |= is_header || reader.read.count;
        if (!past_title && error->kind == DEVICE_NOT_UNDERSTOOD && !names_gpu(&reader) &&
            !string_matches_any(FAILURES, reader.line)) {
            title = title.kind == DEVICE_OK ? *error : title;
            *error = (struct device_error){0};
        }
    }
    if (title.kind != DEVICE_OK && (past_title || error->kind == DEVICE_OK))
        *error = title;
    return commit(list, &reader, ret);
}
