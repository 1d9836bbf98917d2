#include "report/rows.h"

#include <string.h>

#define LOG_LINES_SHOWN 12

void begin_row(struct text *out, const char *label)
{
    text_printf(out, "  %-8s ", label);
}

void add_row(struct text *out, const char *label, const char *value)
{
    if (value)
        add_row_printf(out, label, "%s\n", value);
}

void add_log_rows(struct text *out, const char *label, const char *later_label, const char *log)
{
    AUTO(text) line = {0};
    for (size_t shown = 0; log && *(log += strspn(log, "\n")) && shown <= LOG_LINES_SHOWN;
         shown++) {
        size_t length = strcspn(log, "\n");
        text_clear(&line);
        text_add_bytes(&line, log, length);
        add_row(out, shown ? later_label : label,
                shown < LOG_LINES_SHOWN ? text_string(&line) : "...");
        log += length;
    }
}
