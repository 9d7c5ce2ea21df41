#!/usr/bin/env bash
# Usage: debian.sh FOLDER PACKAGE...
#
# Unpacks Debian's packages into FOLDER, with those of their dependencies that the system lacks.
# It installs nothing.
set -euo pipefail
folder=$(realpath --canonicalize-missing "$1")
shift
rm -rf "$folder"
mkdir -p "$folder"/apt/{lists,archives}/partial

apt=(apt-get -qq -o Dir::State::lists="$folder/apt/lists" -o Dir::Cache="$folder/apt"
  -o Debug::NoLocking=1 -o APT::Sandbox::User="$(id --user --name)")
"${apt[@]}" update
"${apt[@]}" install --download-only --reinstall --no-install-recommends "$@"
for package in "$folder"/apt/archives/*.deb; do dpkg-deb --extract "$package" "$folder"; done
rm -rf "$folder/apt"
