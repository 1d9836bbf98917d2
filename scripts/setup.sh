#!/bin/bash
# Usage: scripts/setup.sh [build|test|fuzz|real|gpu|lint|bench|release]...
# Installs the packages that the named jobs need and that are missing (default: build test lint).
# scripts/packages.txt lists the Debian packages. scripts/requirements-*.txt list the PyPI packages,
# which go into a virtual environment under ${KIMG_CACHE:-~/.cache/kimgshim}.
set -euo pipefail
cd "$(dirname "$0")/.."
cache=${KIMG_CACHE:-$HOME/.cache/kimgshim}
jobs=" ${*:-build test lint} "

known=$(grep -o '^[a-z]\+' scripts/packages.txt | uniq | xargs)
for job in $jobs; do
    if [[ " $known " != *" $job "* ]]; then
        echo "setup.sh: unknown job '$job'; choose from: $known" >&2
        exit 2
    fi
done
# The other suites share the harness of tests/e2e, so they need its packages too.
if [[ $jobs =~ fuzz|real ]]; then
    jobs+="test "
fi

install_debian_packages() {
    local job package wanted=() missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
    while read -r job package; do
        if [[ $job == build || $jobs == *" $job "* ]] && [[ " ${wanted[*]} " != *" $package "* ]]; then
            wanted+=("$package")
        fi
    done < <(grep '^[a-z]' scripts/packages.txt)
    if ! command -v apt-get >/dev/null; then
        echo "setup.sh: no apt-get here; assuming the equivalents of: ${wanted[*]}" >&2
        return
    fi
    for package in "${wanted[@]}"; do
        [[ $(dpkg-query -Wf '${db:Status-Status}\n' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    [[ ${#missing[@]} -eq 0 ]] && return
    echo "installing ${missing[*]}" >&2
    [[ $EUID -eq 0 ]] || apt=(sudo "${apt[@]}")
    "${apt[@]}" update
    "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
}

# Installs the requirements file $1. A copy of it in the environment records that this is done.
install_python_packages() {
    local installed=$cache/venv/${1##*/}
    mkdir -p "$cache"
    exec 9>"$cache/venv.lock"
    flock 9
    if ! "$cache/venv/bin/python" -c '' 2>/dev/null; then
        python3 -m venv --clear "$cache/venv"
    fi
    cmp -s "$1" "$installed" && return
    echo "installing $1 into $cache/venv" >&2
    "$cache/venv/bin/pip" install --quiet --disable-pip-version-check -r "$1"
    cp "$1" "$installed"
}

install_debian_packages
# The benchmarks and the GPU bundle import the test harness, which imports pytest.
if [[ $jobs =~ test|bench|gpu ]]; then
    install_python_packages scripts/requirements-test.txt
fi
if [[ $jobs =~ lint ]]; then
    install_python_packages scripts/requirements-lint.txt
fi
