#include "shim/process/output.h"

#include "shim/process/settings.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void output_stderr(const struct text *text)
{
    /* No inherited stderr is close-on-exec: that is a data file which took a free descriptor. */
    if (!text->failed && fcntl(STDERR_FILENO, F_GETFD) == 0)
        write_quietly(STDERR_FILENO, text->bytes, text->length);
}

void output_debug(const char *verb, const char *subject)
{
    if (!settings()->debug)
        return;
    struct text line = {0};
    text_printf(&line, "kimgshim: debug: %s ", verb);
    text_add_safe(&line, subject);
    text_add(&line, "\n");
    output_stderr(&line);
    text_deinit(&line);
}

bool output_report(const struct text *lines, struct text *complaint)
{
    const char *folder = settings()->report_folder;
    return !folder || report_file_append(folder, lines, complaint);
}

void output_termination_log(struct text *words)
{
    if (settings()->termination_log && !words->failed)
        termination_log_write(settings()->termination_log, words, words);
}
