#!/bin/sh
# compile_and_list.sh N LAUNCHER... NVCC ARGUMENT...
#
# Compiles through a launcher of N words, then leaves what nvcc says of that very command in its
# --keep-dir. No other part of a build sees every flag, or what `native` and `all` come to.
launcher_words=$1
shift
"$@" || exit
shift "$launcher_words"
for word; do
  case $word in
    --keep-dir=*) listing=${word#--keep-dir=}/dryrun.txt ;;
  esac
done
[ -z "${listing-}" ] || "$@" --dryrun >"$listing" 2>&1 || rm -f "$listing"
