#include "probe/cli/input/input_file.h"

#include "base/cli/alloc.h"
#include "probe/code/unit.h"

#include <stdarg.h>
#include <stdio.h>

struct finding *finding_create(const char *path, enum origin origin)
{
    struct finding *finding = MUST_NEW(struct finding);
    finding->path = must(strdup(path));
    finding->origin = origin;
    return finding;
}

void finding_destroy(struct finding *finding, const struct examiner *examiner)
{
    if (finding->result)
        examiner->discard(examiner->context, finding->result);
    free(finding->package);
    free(finding->why);
    free(finding->path);
    free(finding);
}

void finding_fail(struct finding *finding, enum trouble trouble, const char *format, ...)
{
    if (finding->trouble)
        return;
    finding->trouble = trouble;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&finding->why, format, arguments) < 0)
        must_give_up();
    va_end(arguments);
}

void finding_note_read(struct finding *finding, enum read_result result, const char *why)
{
    if (result != READ_OK)
        finding_fail(finding, result == READ_DAMAGED ? TROUBLE_DAMAGED : TROUBLE_UNREADABLE, "%s",
                     why);
}

void finding_set_package(struct finding *finding, const struct package *package)
{
    if (!finding->package)
        finding->package = MUST_NEW(struct package);
    *finding->package = *package;
}

const char *finding_name(const struct finding *finding)
{
    const char *name = finding->path;
    for (const char *at = name; *at; at++) {
        if (*at == '/' || (*at == '!' && finding->origin >= ORIGIN_PACKAGE))
            name = at + 1;
    }
    return name;
}

bool finding_is_candidate(const struct finding *finding, struct cursor head)
{
    enum filetype type = filetype_of_head(head);
    enum claim claim = filetype_claim(finding->path);
    return type == FILE_HOST || type == FILE_DEVICE || finding->origin == ORIGIN_NAMED ||
           claim == CLAIM_PTX || (type == FILE_OTHER && filetype_is_wreck(claim, head));
}

static void examine_other(struct finding *finding, const struct source *file,
                          const struct examiner *examiner)
{
    uint8_t buffer[FILETYPE_HEAD_SIZE];
    struct cursor head = source_peek_most(file, 0, sizeof buffer, buffer);
    enum claim claim = filetype_claim(finding->path);
    bool wreck = filetype_is_wreck(claim, head);
    bool named = finding->origin == ORIGIN_NAMED;
    bool claims_device = claim == CLAIM_DEVICE || claim == CLAIM_PTX;
    bool is_placeholder = head.size == 0 || cursor_accept(&head, "version https");
    /* PTX may begin with a longer banner than the head holds. */
    struct unit unit;
    enum read_result result = unit_init(file, &unit);
    if (result == READ_OK)
        examiner->examine(examiner->context, finding, file);
    else if (result == READ_FAILED)
        finding_fail(finding, TROUBLE_UNREADABLE, "reading it failed");
    else if ((wreck || named) && (claims_device || (wreck && is_placeholder)))
        finding_fail(finding, TROUBLE_DAMAGED, "%s", unit.damage);
    else if (wreck)
        finding_fail(finding, TROUBLE_DAMAGED, "it does not begin as a file of its kind does");
    else if (named)
        finding_fail(finding, TROUBLE_UNREADABLE,
                     "it is not a program, a library, device code or an archive of those");
    unit_deinit(&unit);
}

void finding_examine(struct finding *finding, const struct source *file,
                     const struct examiner *examiner)
{
    enum filetype type = filetype_of_source(file);
    if (type == FILE_DEVICE || (type == FILE_HOST && filetype_claim(finding->path) != CLAIM_DEVICE))
        examiner->examine(examiner->context, finding, file);
    else
        examine_other(finding, file, examiner);
}
