/* Prints the package of each file, or "none". */
#include "probe/package/package.h"

#include <stdio.h>

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        struct package package;
        if (package_of_file(argv[i], &package))
            printf("%s %s %s%s\n", package_manager_name(package.manager), package.name,
                   package.version, package.built_locally ? " local" : "");
        else
            puts("none");
    }
    return 0;
}
