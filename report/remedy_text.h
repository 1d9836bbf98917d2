/* remedy.h declares the functions that describe builds and ranges of CUDA. */
#pragma once

#include "policy/diagnosis/remedy.h"
