/*
 * Rescues under a shared runtime from before CUDA 12, which loads every unit at once and out of
 * sight. It is given a copy of each wrapper. Once the program has initialised CUDA, the copy of a
 * unit that needs rescue points to an empty module; at the first use of one of its kernels or
 * variables the unit is rescued and registered anew. Other units' copies never change.
 */
#pragma once

#include "shim/intercept/registration.h"

struct deferral;

/*
 * Makes the real registration and returns its handle, if the policy and the runtime call for a
 * deferral. NULL if they do not, and nothing has been done.
 */
void **deferral_register(const struct call *call, const void *wrapper);

void deferral_add_member(void **unit, const struct registered_member *member);

/* Makes the real call, with the handle that the runtime now has. False if there is no deferral. */
bool deferral_unregister(void **unit);

/* After cuInit. */
void deferrals_decide(void);

/* Before a kernel or a variable is used. */
void deferral_complete(const void *member);
