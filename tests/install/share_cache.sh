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
  words+=("$word")
  previous=$word
done
mkdir -p "$clone/build"
cd "$clone/build"
CCACHE_BASEDIR=$clone ccache "${words[@]}"
# ccache has made the paths in the dependency file relative to this folder.
sed -i "s| \.\./| ${clone// /\\\\ }/build/../|g" "$rule"
