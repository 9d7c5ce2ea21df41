#!/usr/bin/env bash
# Usage: link.sh LIBRARIES FOLDER COMPILER...
#
# Makes FOLDER, in which the unchanged Android libraries from the folder LIBRARIES load on Linux.
# They ask for functions of bionic, Android's C library, under the symbol version LIBC. Those that
# differ from glibc's are in bionic.c, and each of the others becomes a jump to glibc's own.
set -euo pipefail
sources=$(dirname "$(realpath "$0")")
libraries=$(realpath "$1")
folder=$2
shift 2
rm -rf "$folder"
mkdir -p "$folder"

"$@" -c -fPIC -O1 -Wall -Werror -o "$folder/bionic.o" "$sources/bionic.c"
versioned() { readelf --wide "$@" | grep -oP '\w+(?=@LIBC\b)' | sort -u; }
comm -23 <(versioned --dyn-syms "$libraries"/*.so) <(versioned --syms "$folder/bionic.o") |
  sed 's/.*/forward &, &/' > "$folder/names.s"
echo 'LIBC {};' > "$folder/versions"
"$@" -shared -o "$folder/libc.so" -I "$folder" "$folder/bionic.o" "$sources/forward.S" \
  -Wl,--version-script="$folder/versions",--no-undefined,-z,noexecstack -lm
"$@" -shared -fPIC -nostdlib -o "$folder/canary.so" "$sources/canary.c"

for name in m dl log android; do ln -s libc.so "$folder/lib$name.so"; done
ln -s "$libraries"/*.so "$folder"
