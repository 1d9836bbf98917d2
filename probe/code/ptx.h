/* This module reads PTX text as tokens. The text ends at the first NUL or with the cursor. */
#pragma once

#include "probe/code/image_types.h"

/* A token is a word (directive, name, number or opcode), a quoted string, or one character. */
struct ptx_token {
    const char *text;
    size_t length;
};

struct ptx_header {
    unsigned isa;
    struct arch target;
    struct ptx_token isa_token, target_token;
};

/* Reads the next token, skipping white space and comments. Returns false at the end. */
bool ptx_next(struct cursor *text, struct ptx_token *ret);

static inline bool ptx_token_is(struct ptx_token token, const char *word)
{
    return token.length == strlen(word) && memcmp(token.text, word, token.length) == 0;
}

/* Returns false unless the text begins with `.version` and `.target`, as all PTX must. */
bool ptx_read_header(struct cursor text, struct ptx_header *ret);

/* Returns false if the text ends inside a block or a parameter list. */
bool ptx_is_whole(struct cursor text);

/* Visits the kernels that the text defines or declares. */
void ptx_each_kernel(struct cursor text, kernel_visitor *visit, void *context);
