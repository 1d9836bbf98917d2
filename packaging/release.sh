#!/bin/bash
# Usage: packaging/release.sh [x86_64|aarch64]...
# Builds a tarball and a wheel for glibc 2.17, by default for both CPU architectures, and writes
# them to $KIMG_DIST or dist/. Run it on Debian 12, because the static libraries of later Debian
# releases may need a later glibc.
set -euo pipefail
cd "$(dirname "$0")/.."
[[ $# -gt 0 ]] || set -- x86_64 aarch64
dist=${KIMG_DIST:-dist}
scripts/setup.sh release
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
export SOURCE_DATE_EPOCH
mkdir -p "$dist"

for machine; do
    toolchain=$(packaging/toolchain.sh "$machine")
    build=${KIMG_BUILD:-build}/release-$machine
    name=kimgshim-$(<VERSION)-linux-$machine
    [[ $(cat "$build/toolchain" 2>/dev/null) == "$toolchain" ]] || rm -rf "$build"
    rm -rf "${build:?}/$name"
    # Without __NO_STRING_INLINES, glibc 2.17's headers replace strdup and other functions with
    # symbols that musl lacks, and musl programs that inherit LD_PRELOAD would fail to start.
    make -s -j"$(nproc)" install BUILD="$build" DESTDIR="$build/$name" PREFIX= \
        CC="$toolchain/cc" AR="$machine-linux-gnu-ar" LIBRARIES="$toolchain" \
        CPPFLAGS=-D__NO_STRING_INLINES CFLAGS='-O2 -fstack-protector-strong' LDFLAGS=-Wl,-s,-z,defs,-z,relro
    echo "$toolchain" >"$build/toolchain"
    tar -C "$build" -czf "$dist/$name.tar.gz" --sort=name --owner=0 --group=0 --numeric-owner \
        --mtime="@$SOURCE_DATE_EPOCH" "$name"
    echo "$dist/$name.tar.gz"
    python3 packaging/kimg_backend.py "$build/$name" "$dist" \
        "manylinux_2_17_$machine.manylinux2014_$machine"
done
