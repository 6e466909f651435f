#!/usr/bin/env bash
# Usage: build-kernel.sh OUTPUT_FOLDER TOOLS_FOLDER ROOT_FOLDER VERSION
# Builds a kernel, initrd and root disk like those in ROOT_FOLDER, but with another of Debian 12's kernels, such as 6.12.
set -euo pipefail
output=$1
root=$3
version=$4
tree=$output/tree
package=$output/package

name=$(apt-cache depends "linux-image-$version-cloud-amd64" | awk '$1 == "Depends:" { print $2 }')
if [[ -z $name ]]; then
  echo "apt knows no linux-image-$version-cloud-amd64; Debian 12 has 6.12 in its security archive" >&2
  exit 1
fi
kernel=${name#linux-image-}
(cd "$output" && apt-get download --quiet "$name" && dpkg-deb --extract ./*.deb "$package" && rm ./*.deb)
mv "$package/boot/vmlinuz-$kernel" "$output/kernel"
modules=$(find "$package" -maxdepth 4 -type d -path "*/lib/modules/$kernel")
# The initrd can load only modules that are not compressed.
find "$modules" -name 'virtio*.ko.xz' -exec xz --decompress {} +

cp --sparse=always "$root/root.img" "$output/root.img"
mount --mkdir -o loop "$output/root.img" "$tree"
trap 'umount "$tree"; rm -rf "$package"; rmdir "$tree"' EXIT
cp -a "$modules" "$tree/lib/modules/"
chroot "$tree" depmod "$kernel"
chroot "$tree" mktirfs -o /boot/initrd -m no -M no --include-modules=virtio_pci,virtio_blk "$kernel"
mv "$tree/boot/initrd" "$output/initrd"
