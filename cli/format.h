/* --format, for `check` and `report`. */
#pragma once

#include "cli/command.h"
#include "report/cli/ci_report.h"

#define FORMAT_HELP                                                            \
    "  --format F       text, json, junit, github (annotations) or markdown\n" \
    "  --json           the same as --format json\n"

enum format {
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_JUNIT,
    FORMAT_GITHUB,
    FORMAT_MARKDOWN,
    FORMAT_COUNT,
};

/* Exits through command_refuse if `name` is none. */
enum format format_parse(const struct command *command, const char *name);

/* Any but JSON, which each command writes from its own facts. */
void format_ci_report(struct text *out, enum format format, const struct ci_report *report);
