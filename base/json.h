/*
 * Writes JSON on one line, adding the commas. A `key` of NULL makes an array element or the
 * outermost value. This is written here because the shim may link nothing but glibc.
 */
#pragma once

#include "base/text.h"

#define JSON_SCHEMA 1

/* `bracket` is '{' or '[', and then '}' or ']'. */
void json_open(struct text *out, const char *key, char bracket);
void json_close(struct text *out, char bracket);

/* NULL gives null. A byte that is not valid UTF-8 is written as the four characters \xNN. */
void json_put_string(struct text *out, const char *key, const char *value);
void json_put_number(struct text *out, const char *key, long long value);
void json_put_bool(struct text *out, const char *key, bool value);

/* Puts `value` as a string and clears it for the next use. */
void json_put_text(struct text *out, const char *key, struct text *value);
