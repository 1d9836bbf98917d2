/* This module quotes the words of commands that users will paste into a shell. */
#pragma once

#include "base/text.h"

/* Adds `word`, quoted so that a shell reads it back unchanged and a terminal shows it safely. */
void shell_add_word(struct text *out, const char *word);
