#!/bin/bash
# Usage: scripts/lint.sh [--fix] [FILE...]
# Runs every linter on the files (default: all of the project). Any warning is a failure.
# --fix first applies the formatters.
set -euo pipefail
fix=false
if [[ ${1:-} == --fix ]]; then
    fix=true
    shift
fi
root=$(realpath "$(dirname "$0")/..")
files=()
for file in "$@"; do
    files+=("$(realpath -e --relative-to="$root" "$file")")
done
cd "$root"
scripts/setup.sh lint
tools=${KIMG_CACHE:-$HOME/.cache/kimgshim}/venv/bin
[[ $# -gt 0 ]] || mapfile -t files < <(git ls-files --cached --others --exclude-standard)

formatted=() c=() shell=() python=() typed=()
for file in "${files[@]}"; do
    [[ -f $file ]] || continue
    case $file in
    *.c) formatted+=("$file") c+=("$file") ;;
    *.h | *.cu | *.cuh | *.cpp) formatted+=("$file") ;;
    tests/material.py) python+=("$file") typed+=("$file") ;;
    tests/*.py) python+=("$file") ;;
    *.py) python+=("$file") typed+=("$file") ;;
    *.sh) shell+=("$file") ;;
    *) if head -n1 "$file" | grep -aqE '^#!.*\b(ba)?sh\b'; then shell+=("$file"); fi ;;
    esac
done

failed=()
check() {
    "$@" || failed+=("${1##*/}")
}

layers() {
    make -s -j"$(nproc)" BUILD="${KIMG_BUILD:-build}" check-layers
}

tidy() {
    local flags
    mapfile -t flags < <(make -s print-cflags)
    if grep -q '^#include <cuda' "$@"; then
        flags+=(-isystem "$(python3 tests/material.py cuda-13)/targets/x86_64-linux/include")
    fi
    printf '%s\n' "$@" | xargs -P"$(nproc)" -I{} clang-tidy --quiet {} -- "${flags[@]}" 2>&1 |
        sed '/^[0-9]* warnings\? generated\.$/d'
}

if [[ ${#formatted[@]} -gt 0 ]]; then
    if $fix; then clang-format -i "${formatted[@]}"; fi
    check clang-format --dry-run --Werror "${formatted[@]}"
fi
if [[ ${#python[@]} -gt 0 ]]; then
    if $fix; then
        "$tools/ruff" check --quiet --fix-only "${python[@]}"
        "$tools/ruff" format --quiet "${python[@]}"
    fi
    check "$tools/ruff" check --quiet "${python[@]}"
    check "$tools/ruff" format --quiet --diff "${python[@]}"
fi
[[ ${#typed[@]} -eq 0 ]] || check "$tools/mypy" --no-error-summary "${typed[@]}"
[[ ${#shell[@]} -eq 0 ]] || check shellcheck --external-sources "${shell[@]}"
[[ ${#formatted[@]} -eq 0 ]] || check layers
[[ ${#c[@]} -eq 0 ]] || check tidy "${c[@]}"

if [[ ${#failed[@]} -gt 0 ]]; then
    echo "lint: failed: ${failed[*]}" >&2
    exit 1
fi
echo "lint: clean (${#formatted[@]} C and CUDA, ${#python[@]} Python, ${#shell[@]} shell files)"
