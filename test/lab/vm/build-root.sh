#!/usr/bin/env bash
# Usage: build-root.sh OUTPUT_FOLDER TOOLS_FOLDER
# Builds the guests' kernel, initrd and root disk: Debian, plus Node.js and the kubelet from TOOLS_FOLDER.
set -euo pipefail
output=$1
tools=$2
tree=$output/tree

packages=(
  linux-image-cloud-amd64 tiny-initramfs systemd-sysv dbus udev kmod iproute2 procps busybox-static qemu-guest-agent
  lvm2 dmeventd thin-provisioning-tools e2fsprogs xfsprogs fdisk mount containerd crun containernetworking-plugins
  postgresql-15 rsync socat openssl cryptsetup-bin fio
)
# Tests run PostgreSQL in pods, so the guest gets no database of its own.
no_database='mkdir -p "$1/etc/postgresql-common/createcluster.d" &&
  echo "create_main_cluster = false" >"$1/etc/postgresql-common/createcluster.d/none.conf"'
# INITRD=No: the kernel's own hook would build an initrd for this machine's disks.
INITRD=No mmdebstrap --quiet --mode=root --variant=essential --include="${packages[*]}" --setup-hook="$no_database" \
  --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
  --dpkgopt='path-exclude=/usr/share/man/*' bookworm "$tree"

kernel=$(basename "$tree"/lib/modules/*)
chroot "$tree" mktirfs -o /boot/initrd -m no -M no --include-modules=virtio_pci,virtio_blk "$kernel"
mv "$tree/boot/initrd" "$output/initrd"
mv "$tree/boot/vmlinuz-$kernel" "$output/kernel"
cp "$tree"/usr/bin/{containerd,ctr} "$output/"

"$(dirname "$0")/copy-node.sh" "$tools" "$tree"
install "$tools/bin/kubelet" "$tree/usr/local/bin/"

echo guest >"$tree/etc/hostname"
echo '127.0.0.1 localhost guest' >"$tree/etc/hosts"
: >"$tree/etc/resolv.conf"
echo '/dev/vda / ext4 defaults,noatime 0 0' >"$tree/etc/fstab"
# Only a guest that joins a cluster needs containerd, and none lives long enough to need housekeeping.
chroot "$tree" systemctl --quiet disable containerd
chroot "$tree" systemctl --quiet mask e2scrub_reap.service e2scrub_all.timer fstrim.timer dpkg-db-backup.timer \
  getty.target serial-getty@.service systemd-logind.service postgresql.service

mke2fs -q -t ext4 -E lazy_itable_init=0,lazy_journal_init=0 -d "$tree" "$output/root.img" 8G >/dev/null
rm -rf --one-file-system "$tree"
