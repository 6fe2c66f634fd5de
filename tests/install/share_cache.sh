#!/usr/bin/env bash
# share_cache.sh CLONE COMPILER ARGUMENT...
#
# A compiler launcher. It compiles a file of a fetched opsweep as if in CLONE/build, so that ccache
# sees the relative paths of the main build, and answers where the text and the flags are the same.
set -euo pipefail
clone=$1
shift
[[ ${*: -1} == "$clone"/* || ${*: -1} == */opsweep-build/*/Unity/* ]] || exec "$@"

# place FILE PATH puts a link to the file at CLONE/build/PATH.
place() { mkdir -p "$(dirname "$clone/build/$2")" && { ln -s "$1" "$clone/build/$2" 2>/dev/null || true; }; }

words=() previous='' rule=''
for word; do
  if [[ $previous == -o || $previous == -MF ]]; then word=$PWD/$word; fi
  if [[ $previous == -MF ]]; then rule=$word; fi
  if [[ $previous == -include ]]; then
    # Its key has the bytes of the precompiled header, which no two builds make alike.
    word=${word#*/opsweep-build/}
    for file in "$word" "$word.gch"; do place "$OPSWEEP_BUILD/$file" "$file"; done
  elif [[ $previous == -c && $word == */opsweep-build/* ]]; then
    place "$word" "${word#*/opsweep-build/}"
    word=${word#*/opsweep-build/}
  fi
  words+=("$word")
  previous=$word
done
mkdir -p "$clone/build"
cd "$clone/build"
CCACHE_BASEDIR=$clone CCACHE_SLOPPINESS=pch_defines,time_macros ccache "${words[@]}"
# ccache has made the paths in the dependency file relative to this folder.
for start in '\.\./' '[a-z]*/CMakeFiles/'; do
  sed -i "s| \($start\)| ${clone// /\\\\ }/build/\1|g" "$rule"
done
