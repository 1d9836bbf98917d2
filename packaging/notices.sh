#!/bin/bash
# Usage: packaging/notices.sh [FOLDER]
# Prints the licence notices of the statically linked libraries. The licence files come from FOLDER,
# which packaging/libraries.sh has filled, or from this machine's packages if no FOLDER is given.
set -euo pipefail
shopt -s nullglob

if [[ $# -gt 0 ]]; then
    files=("$1"/notices/*)
else
    files=(/usr/share/doc/{libiberty-dev,liblz4-1,libxxhash0,libzstd1,uthash-dev}/copyrigh[t])
    files+=(/usr/share/licenses/{binutils,lz4,lz4-libs,xxhash-libs,libzstd,zstd,uthash,uthash-devel}/*)
fi
cat "$(dirname "$0")/notices.txt"
if [[ ${#files[@]} -eq 0 ]]; then
    echo "notices.sh: warning: no licence files found; add them before passing this build on" >&2
    exit
fi

# Debian's copyright files refer to /usr/share/common-licenses for the long licences, so print those
# files too.
mapfile -t common < <(grep -ohE '/usr/share/common-licenses/[-.A-Za-z0-9]*[A-Za-z0-9]' "${files[@]}" | sort -u)
for file in "${files[@]}" "${common[@]}"; do
    [[ -f $file ]] || continue
    printf '\n======== %s\n\n' "${file##*/notices/}"
    cat "$file"
done
