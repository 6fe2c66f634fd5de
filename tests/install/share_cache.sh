#!/usr/bin/env bash
# share_cache.sh CLONE COMPILER ARGUMENT...
#
# A compiler launcher. It compiles a file of a fetched opsweep as if in CLONE/build, so that ccache
# sees the relative paths of the main build, and answers where the text and the flags are the same.
set -euo pipefail
clone=$1
shift
[[ ${*: -1} == "$clone"/* ]] || exec "$@"

words=() previous='' rule=''
for word; do
  if [[ $previous == -o || $previous == -MF ]]; then word=$PWD/$word; fi
  if [[ $previous == -MF ]]; then rule=$word; fi
  if [[ $previous == -include ]]; then word=${word#*/opsweep-build/}; fi
  words+=("$word")
  previous=$word
done
mkdir -p "$clone/build"
cd "$clone/build"
# Its key has the bytes of the precompiled header, which no two builds make alike.
for folder in CMakeFiles simulator; do [[ -e $folder ]] || ln -s "$OPSWEEP_BUILD/$folder" . 2>/dev/null || true; done
CCACHE_BASEDIR=$clone CCACHE_SLOPPINESS=pch_defines,time_macros ccache "${words[@]}"
# ccache has made the paths in the dependency file relative to this folder.
sed -i "s| \.\./| ${clone// /\\\\ }/build/../|g" "$rule"
