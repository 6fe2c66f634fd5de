#!/bin/sh
# compile_with_ptx.sh CMAKE OBJCOPY N LAUNCHER... NVCC ARGUMENT...
#
# Compiles through a launcher of N words, and puts the PTX and the record of the device code into
# the object file. The linker then joins them in link order, which is the order that the simulator
# counts on. The PTX must come from this very compile: a second one would name the kernels in
# anonymous namespaces differently.
set -eu
cmake=$1 objcopy=$2 launcher_words=$3
shift 3

object='' previous='' lines=-lineinfo
for word; do
  [ "$previous" != -o ] || object=$word
  # These give line numbers too, and nvcc warns of having both.
  case $word in -G | --device-debug) lines='' ;; esac
  previous=$word
done

kept=$object.kept
rm -rf "$kept"
mkdir -p "$kept"
trap 'rm -rf "$kept"' EXIT
set -- "$@" ${lines:+"$lines"} --keep "--keep-dir=$kept"

CCACHE_DISABLE=1 "$@"
shift "$launcher_words"
# Some other cache has answered, with the object alone.
if [ "$launcher_words" -gt 0 ] && [ -z "$(ls "$kept")" ]; then "$@"; fi

# No other part of a build sees every flag, or what `native` and `all` come to.
"$@" --dryrun >"$kept/dryrun.txt" 2>&1 || : >"$kept/dryrun.txt"
"$cmake" "-DOBJCOPY=$objcopy" "-DOBJECT=$object" "-DKEPT=$kept" -P "$(dirname "$0")/embed_ptx.cmake" ||
  { rm -f "$object" && exit 1; }
