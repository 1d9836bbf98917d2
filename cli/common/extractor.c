#include "cli/common/extractor.h"

#include "base/string.h"
#include "cli/common/alloc.h"

static void compile(struct extractor *e)
{
    AUTO_FREE char *whole = or_exit(string_printf("%s(%s)%s", e->before, e->value, e->after));
    regex_t before;
    if (regcomp(&before, e->before, REG_EXTENDED) != 0 ||
        regcomp(&e->regex, whole, REG_EXTENDED | e->flags) != 0)
        exit_out_of_memory();
    e->group = before.re_nsub + 1;
    regfree(&before);
}

bool extract(struct extractor *extractor, const char *text, char ret[EXTRACT_SIZE])
{
    char start[EXTRACT_SIZE];
    string_copy(start, sizeof start, text, sizeof start);
    if (!strcasestr(start, extractor->keyword))
        return false;
    if (!extractor->group)
        compile(extractor);
    regmatch_t groups[32];
    int flags = text[strlen(start)] ? REG_NOTEOL : 0;
    if (regexec(&extractor->regex, start, sizeof groups / sizeof *groups, groups, flags) != 0)
        return false;
    regmatch_t value = groups[extractor->group];
    string_copy(ret, EXTRACT_SIZE, start + value.rm_so, (size_t)(value.rm_eo - value.rm_so));
    return true;
}
