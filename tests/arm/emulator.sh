#!/usr/bin/env bash
# Usage: emulator.sh FOLDER [PACKAGE...]
#
# Unpacks Debian 13's qemu, its Python for arm64 and any further arm64 PACKAGEs into FOLDER. It
# installs nothing, and needs an x86-64 system with apt and Debian's keyring. It uses apt's own
# mirror of Debian, unless DEBIAN_MIRROR gives another. It makes two commands:
#
#   FOLDER/bin/arm64 PROGRAM...  runs an arm64 program. The packages' files are in FOLDER/root.
#   FOLDER/bin/python ...        is Python 3.13 under that command.
#
# The variable QEMU_CPU chooses the processor, as in `QEMU_CPU=cortex-a53 FOLDER/bin/python`.
set -euo pipefail
mkdir -p "$1"
cd "$1"
shift
here=$PWD
rm -rf apt bin root
mkdir -p apt/{lists/partial,debs} bin root

# Debian 12's qemu is too old: importing ONNX Runtime 1.32 crashes under it.
keyring=/usr/share/keyrings/debian-archive-keyring.gpg
sources=$(apt-get indextargets --no-release-info --format '$(REPO_URI)')
mirror=${DEBIAN_MIRROR:-$(grep --max-count 1 '/debian/$' <<< "$sources" || true)}
echo "deb [signed-by=$keyring] ${mirror:?apt has no mirror of Debian: set DEBIAN_MIRROR} trixie main" > apt/sources.list
apt=(apt-get -qq
  -o Dir::Etc::SourceList="$here/apt/sources.list" -o Dir::Etc::SourceParts=/dev/null
  -o Dir::State::lists="$here/apt/lists" -o Dir::State::status=/dev/null -o Dir::Cache="$here/apt"
  -o APT::Architectures::=amd64 -o APT::Architectures::=arm64)
packages=(python3.13-minimal libpython3.13-minimal libpython3.13-stdlib libc6 libstdc++6 libgcc-s1
  zlib1g libexpat1 libffi8 libssl3t64 libzstd1 libbz2-1.0 liblzma5 libuuid1 "$@")
"${apt[@]}" update
(cd apt/debs && "${apt[@]}" download qemu-user:amd64 "${packages[@]/%/:arm64}")

dpkg-deb --fsys-tarfile apt/debs/qemu-user_*.deb |
  tar --extract --directory bin --strip-components 3 ./usr/bin/qemu-aarch64
for package in apt/debs/*_arm64.deb; do dpkg-deb --extract "$package" root; done
rm -rf apt
ln -s usr/lib root/lib
# An absolute link would lead out of the folder.
find root -lname '/*' | while read -r link; do
  ln -sfn "$here/root$(readlink "$link")" "$link"
done

cat > bin/arm64 <<'END'
#!/bin/sh
bin=$(dirname "$(realpath "$0")")
export QEMU_CPU="${QEMU_CPU:-neoverse-n1}" ORT_DISABLE_TELEMETRY=1
exec "$bin/qemu-aarch64" -L "$bin/../root" "$@"
END
cat > bin/python <<'END'
#!/bin/sh
bin=$(dirname "$(realpath "$0")")
# Compiling is slow under emulation, so the bytecode is kept. NumPy must choose its own kernels.
unset PYTHONDONTWRITEBYTECODE OPENBLAS_CORETYPE
export PYTHONHOME="$bin/../root/usr" OPENBLAS_NUM_THREADS=1
exec "$bin/arm64" "$PYTHONHOME/bin/python3.13" "$@"
END
chmod +x bin/arm64 bin/python
