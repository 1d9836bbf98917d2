/* Words for commands that people will paste into a shell. */
#pragma once

#include "base/text.h"

/* Adds one word that a shell reads back as `word`, and that is inert on a terminal. */
void shell_add_word(struct text *out, const char *word);
