#!/usr/bin/env bash
# Makes FOLDER/bin/java, which runs Debian's arm64 JVM under qemu-user. It installs nothing.
set -euo pipefail
mkdir -p "$1"/{bin,root,debs,lists/partial}
cd "$1"
here=$PWD

apt=(apt-get -qq -o Dir::State::lists="$here/lists" -o Dir::Cache="$here/debs"
  -o APT::Architectures::=amd64 -o APT::Architectures::=arm64)
"${apt[@]}" update
(cd debs && "${apt[@]}" download qemu-user-static \
  {openjdk-17-jre-headless,libc6,libstdc++6,libgcc-s1,zlib1g}:arm64)
for package in debs/*.deb; do dpkg-deb --extract "$package" root; done
find root -lname '/*' | while read -r link; do
  ln -sfn "$here/root$(readlink "$link")" "$link"
done

cat > bin/java <<EOF
#!/bin/sh
exec "$here/root/usr/bin/qemu-aarch64-static" -cpu cortex-a72 -L "$here/root" \\
  "$here/root/usr/lib/jvm/java-17-openjdk-arm64/bin/java" -XX:TieredStopAtLevel=1 "\$@"
EOF
chmod +x bin/java
