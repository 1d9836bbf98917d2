#pragma once

#include "policy/diagnosis/remedy.h"
