/* ELF files and static libraries, up to the verdict, and what `kimg run` reads of a program. */
#include "probe/binary/elf_dynamic.h"
#include "probe/cli/program.h"
#include "tests/fuzz/fuzz.h"

#include <elf.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const char *path = exercise_host_file(bytes, size);
    free(elf_dynamic_string(path, DT_NEEDED, "libcudart.so.12"));
    struct program program;
    program_init(path, &program);
    touch_string(program.loader);
    program_deinit(&program);
    return 0;
}
