#include "shim/process/stderr.h"

#include "base/io.h"

#include <fcntl.h>
#include <unistd.h>

void stderr_print(struct text *text)
{
    /*
     * An inherited stderr is never close-on-exec. If descriptor 2 is, the program has closed stderr
     * and one of its data files has taken the number.
     */
    if (text->length && !text->failed && fcntl(STDERR_FILENO, F_GETFD) == 0)
        write_quietly(STDERR_FILENO, text->bytes, text->length);
    text_deinit(text);
}
