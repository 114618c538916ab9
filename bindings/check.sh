#!/usr/bin/env bash
# Tests the C, C# and Lua bindings against the libraries in the directory $1, such as target/debug.
set -euo pipefail
library_directory=$(realpath "$1")
bindings_directory=$(realpath "$(dirname "$0")")
catalogue=$bindings_directory/../tests/catalogue.txt
temporary_directory=$(mktemp -d)
trap 'rm -rf "$temporary_directory"' EXIT
cd "$temporary_directory"
export LD_LIBRARY_PATH=$library_directory LUA_PATH="$bindings_directory/lua/?.lua" XDG_DATA_HOME=$temporary_directory

flags=(-O2 -Wall -Wextra -Wpedantic -Werror -I "$bindings_directory/c/include")
cc -std=c11 "${flags[@]}" "$bindings_directory/c/tests/check.c" -L "$library_directory" -ldelvegen -o check
for simd_level in baseline avx2 avx512; do
  DELVEGEN_SIMD=$simd_level ./check "$catalogue"
done
cc -std=c11 "${flags[@]}" "$bindings_directory/c/examples/dungeon.c" "$library_directory/libdelvegen.a" -lm -o dungeon
./dungeon | grep 'cells from the first room'
c++ "${flags[@]}" -fsyntax-only -x c++ "$bindings_directory/c/include/delvegen.h"

mcs -warn:4 -warnaserror -out:Check.exe "$bindings_directory"/csharp/*.cs
mono Check.exe "$catalogue"

luajit "$bindings_directory/lua/check.lua" "$catalogue"
cp -R "$bindings_directory/lua/love" game
cp -R "$bindings_directory"/lua/delvegen* game
cp "$bindings_directory/lua/headless.lua" game/conf.lua
timeout 60 love game
[ -s love/delvegen-mine/mine.dls ]
