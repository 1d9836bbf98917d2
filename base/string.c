#include "base/string.h"

#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>

char *string_printf(const char *format, ...)
{
    char *string;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&string, format, arguments);
    va_end(arguments);
    return length < 0 ? NULL : string;
}

bool string_starts(const char *string, const char *prefix)
{
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

bool string_ends(const char *string, const char *suffix)
{
    size_t length = strlen(string);
    return length >= strlen(suffix) && strcmp(string + length - strlen(suffix), suffix) == 0;
}

void string_copy(char *to, size_t size, const char *from, size_t length)
{
    length = strnlen(from, length < size ? length : size - 1);
    memcpy(to, from, length);
    to[length] = 0;
}

bool string_copy_field(char *to, size_t size, const char *text, const char *key)
{
    const char *found = text ? strstr(text, key) : NULL;
    const char *value = found ? found + strlen(key) : "";
    string_copy(to, size, value, strcspn(value, "\r\n"));
    return *to != 0;
}

bool string_matches_any(const char *patterns, const char *string)
{
    while (*patterns) {
        char pattern[64];
        size_t length = strcspn(patterns, " ");
        string_copy(pattern, sizeof pattern, patterns, length);
        if (fnmatch(pattern, string, FNM_CASEFOLD) == 0)
            return true;
        patterns += length + (patterns[length] == ' ');
    }
    return false;
}
