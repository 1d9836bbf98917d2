#include "cli/devices/driver_version.h"

#include "base/cursor.h"
#include "base/version.h"
#include "policy/tables/releases.h"

#include <strings.h>

enum {
    OLDEST_CUDA = 7,
    NEWEST_PLAUSIBLE_CUDA = 30,
    OLDEST_BRANCH = 300,
    NEWEST_PLAUSIBLE_BRANCH = 999,
};

bool written_driver_read(const char *text, struct written_driver *ret)
{
    *ret = (struct written_driver){0};
    text += strspn(text, " ");
    if (strncasecmp(text, "cuda", strlen("cuda")) == 0)
        text += strlen("cuda");
    /* A spreadsheet keeps a version from becoming a number by saving it as ="535.104". */
    text += strspn(text, " :-rRvV=\"");
    struct cursor c = cursor_of_string(text);
    unsigned major = cursor_decimal(&c);
    bool comma = cursor_accept(&c, ",");
    unsigned minor = comma || cursor_accept(&c, ".") ? cursor_decimal(&c) : 0;
    while (cursor_accept(&c, "."))
        cursor_decimal(&c);
    if (c.failed || text[c.pos + strspn(text + c.pos, " \r\n\"")])
        return false;
    /* cuDriverGetVersion gives one number, such as 12020. */
    if (major >= VERSION(OLDEST_CUDA, 0) && major % 10 == 0 && !minor) {
        minor = VERSION_MINOR(major);
        major = VERSION_MAJOR(major);
    }
    if (major >= OLDEST_CUDA && major <= NEWEST_PLAUSIBLE_CUDA && minor < (comma ? 10 : 100))
        ret->cuda = VERSION(major, minor);
    else if (major >= OLDEST_BRANCH && major <= NEWEST_PLAUSIBLE_BRANCH &&
             !(comma && minor >= OLDEST_BRANCH))
        ret->branch = major;
    return ret->cuda || ret->branch;
}

unsigned driver_version_of(struct written_driver driver)
{
    if (!driver.branch)
        return driver.cuda;
    char branch[16];
    snprintf(branch, sizeof branch, "%u", driver.branch);
    if (release_driver_is_newer(branch))
        return DRIVER_ANY;
    const struct release *release = release_of_driver(branch);
    return release ? release->cuda : 0;
}
