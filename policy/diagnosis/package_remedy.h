/* remedy.h declares main_package_of. */
#pragma once

#include "policy/diagnosis/remedy.h"
