/*
 * A cursor reads untrusted bytes with bounds checks; all parsers use one. A read that does not fit
 * returns zero, does not move, and sets `failed`. The flag stays set, so a caller can read a whole
 * record and test once. Integers are little-endian.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *bytes;
    size_t size;
    size_t pos;
    bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
    return (struct cursor){.bytes = bytes, .size = size};
}

/* A NULL `string` gives an empty cursor. */
static inline struct cursor cursor_of_string(const char *string)
{
    return cursor_over(string, string ? strlen(string) : 0);
}

static inline size_t cursor_left(const struct cursor *c)
{
    return c->size - c->pos;
}

static inline void cursor_seek(struct cursor *c, uint64_t pos)
{
    if (pos > c->size)
        c->failed = true;
    else
        c->pos = pos;
}

/* Returns the next `size` bytes and moves past them, or fails and returns NULL. */
static inline const uint8_t *cursor_take(struct cursor *c, uint64_t size)
{
    if (c->failed || !c->bytes || size > cursor_left(c)) {
        c->failed = true;
        return NULL;
    }
    c->pos += size;
    return c->bytes + c->pos - size;
}

static inline uint64_t cursor_uint(struct cursor *c, size_t size)
{
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "CUDA hosts are little-endian");
    uint64_t value = 0;
    const uint8_t *bytes = cursor_take(c, size);
    if (bytes)
        memcpy(&value, bytes, size);
    return value;
}

static inline uint8_t cursor_u8(struct cursor *c)
{
    return (uint8_t)cursor_uint(c, 1);
}

static inline uint16_t cursor_u16(struct cursor *c)
{
    return (uint16_t)cursor_uint(c, 2);
}

static inline uint32_t cursor_u32(struct cursor *c)
{
    return (uint32_t)cursor_uint(c, 4);
}

static inline uint64_t cursor_u64(struct cursor *c)
{
    return cursor_uint(c, 8);
}

/* Returns a cursor over part of `c`. It has already failed if the part does not lie inside. */
static inline struct cursor cursor_slice(struct cursor c, uint64_t offset, uint64_t size)
{
    cursor_seek(&c, offset);
    const uint8_t *bytes = cursor_take(&c, size);
    return bytes ? cursor_over(bytes, size) : (struct cursor){.failed = true};
}

/* Returns the NUL-terminated string at `offset`, or NULL if it does not end inside `c`. */
static inline const char *cursor_string_at(struct cursor c, uint64_t offset)
{
    if (c.failed || offset >= c.size || !memchr(c.bytes + offset, 0, c.size - offset))
        return NULL;
    return (const char *)c.bytes + offset;
}

/* Moves past `word` if it comes next. A mismatch returns false but does not set `failed`. */
static inline bool cursor_accept(struct cursor *c, const char *word)
{
    size_t size = strlen(word);
    if (c->failed || size > cursor_left(c) || memcmp(c->bytes + c->pos, word, size) != 0)
        return false;
    c->pos += size;
    return true;
}

/* Moves past the next occurrence of `word`. Returns false and stays if there is none. */
static inline bool cursor_find(struct cursor *c, const char *word)
{
    if (c->failed || !cursor_left(c))
        return false;
    const uint8_t *at = memmem(c->bytes + c->pos, cursor_left(c), word, strlen(word));
    if (at)
        c->pos = (size_t)(at - c->bytes) + strlen(word);
    return at != NULL;
}

/* Reads a decimal number of one to six digits, and fails on anything else. */
static inline unsigned cursor_decimal(struct cursor *c)
{
    unsigned value = 0;
    size_t digits = 0;
    while (!c->failed && cursor_left(c) && c->bytes[c->pos] >= '0' && c->bytes[c->pos] <= '9') {
        value = value * 10 + (unsigned)(c->bytes[c->pos++] - '0');
        digits++;
    }
    if (digits == 0 || digits > 6)
        c->failed = true;
    return c->failed ? 0 : value;
}
