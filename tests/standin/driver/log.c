/* This file implements the driver's error messages and log callbacks. */
#include "tests/standin/driver/driver.h"

#include <stdio.h>
#include <string.h>

typedef void log_callback(void *data, int level, char *message, size_t length);

/* Slots are not reused, so they need no lock. */
static struct listener {
    log_callback *_Atomic callback;
    void *data;
} listeners[64];
static atomic_uint listener_count;

ENTRY(cuLogsRegisterCallback, 12090, log_callback *callback, void *data, void **ret)
{
    if (driver_version() < 12090)
        return NOT_SUPPORTED;
    unsigned slot = listener_count++;
    if (slot >= COUNT(listeners))
        return OUT_OF_MEMORY;
    listeners[slot].data = data;
    listeners[slot].callback = callback;
    if (ret)
        *ret = &listeners[slot];
    return SUCCESS;
}

ENTRY(cuLogsUnregisterCallback, 12090, struct listener *listener)
{
    listener->callback = NULL;
    return SUCCESS;
}

int log_failure(const char *call, int code, const char *words)
{
    char message[4608];

    standin_trace("error", call, "\"status\":%d", code);
    snprintf(message, sizeof(message), "stand-in driver, %s: %s", call, words);
    for (size_t i = 0; i < COUNT(listeners); i++) {
        log_callback *callback = listeners[i].callback;
        if (callback)
            callback(listeners[i].data, 0, message, strlen(message));
    }
    return code;
}

ENTRY(cuGetErrorName, 6000, int code, const char **ret)
{
    const struct error_words *words = standin_error_words(code);

    *ret = words ? words->driver_name : NULL;
    return *ret ? SUCCESS : INVALID_VALUE;
}

ENTRY(cuGetErrorString, 6000, int code, const char **ret)
{
    const struct error_words *words = standin_error_words(code);

    *ret = words ? words->text : NULL;
    return *ret ? SUCCESS : INVALID_VALUE;
}
