/* The KIMG_ variables, read once, when the process first does something with CUDA. */
#pragma once

#include "policy/diagnosis/action.h"

const struct settings *settings(void);
