#!/bin/bash
# Usage: packaging/toolchain.sh x86_64|aarch64
# Prints the path of a cached toolchain directory, and creates it on first use. It contains
# `cc`, a compiler wrapper that targets glibc 2.17, and the libraries from packaging/libraries.sh.
set -euo pipefail
cd "$(dirname "$0")/.."
machine=${1:-}
case $machine in
x86_64) architecture=amd64 ;;
aarch64) architecture=arm64 ;;
*)
    echo "toolchain.sh: unknown processor '$machine'; choose x86_64 or aarch64" >&2
    exit 2
    ;;
esac
gcc=$machine-linux-gnu-gcc
sysroot=$(python3 tests/material.py "glibc-2.17-$machine")/$machine-conda-linux-gnu/sysroot
recipe=$({ cat packaging/{toolchain,libraries}.sh && "$gcc" --version; } | sha256sum)
folder=${KIMG_CACHE:-$HOME/.cache/kimgshim}/toolchain-$machine-${recipe:0:12}

exec 9>"$folder.lock"
flock 9
if [[ ! -e $folder/.complete ]]; then
    rm -rf "$folder"
    mkdir -p "$folder"
    # Name every search path, because Debian's gcc would otherwise find this machine's glibc before
    # the one in the sysroot.
    command=(
        "$gcc" --sysroot="$sysroot" -B"$sysroot/usr/lib64" -L"$sysroot/usr/lib64" -L"$sysroot/lib64"
        "-Wl,-rpath-link,$sysroot/lib64" -L"$folder/lib"
        -nostdinc -isystem "$("$gcc" -print-file-name=include)" -isystem "$sysroot/usr/include"
        -isystem "$folder/include"
    )
    printf '#!/bin/bash\nexec %s"$@"\n' "$(printf '%q ' "${command[@]}")" >"$folder/cc"
    chmod +x "$folder/cc"
    CC=$folder/cc CFLAGS=-O2 packaging/libraries.sh "$folder" "$architecture" >&2
    touch "$folder/.complete"
fi
echo "$folder"
