/* This program uses no CUDA. Tests link it in unusual ways, such as with musl. */
#include <dlfcn.h>
#include <stdio.h>

int main(void)
{
#ifdef LOOK_UP
    printf("%s, ", dlsym(RTLD_DEFAULT, "puts") ? "found" : "lost");
    puts(!dlsym(RTLD_DEFAULT, "cuInit") && dlerror() ? "error" : "no error");
#endif
    return 7;
}
