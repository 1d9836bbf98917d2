/* What the terminal behind a descriptor can show. */
#pragma once

#include <stdbool.h>

/* Whether `fd` is a terminal that understands escape sequences, going by TERM. */
bool terminal_is_capable(int fd);

/* Whether the terminal is capable and NO_COLOR is not set. */
bool terminal_wants_colour(int fd);
