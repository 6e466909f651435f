#!/usr/bin/env bash
# Usage: build-images.sh OUTPUT_FOLDER TOOLS_FOLDER ROOT_IMAGE_FOLDER RELEASE_FOLDER
# Writes containerd.img, a guest's /var/lib/containerd with three images: busybox, this checkout's Dockerfile, and
# that of the release in RELEASE_FOLDER. All start from this machine's own programs, so no image registry is needed.
set -euo pipefail
output=$1
tools=$2
guest=$3
release=$4
here=$(cd "$(dirname "$0")" && pwd)
work=$output/work

mkdir -p "$work"
printf '[storage]\ndriver = "vfs"\ngraphroot = "%s/graph"\nrunroot = "%s/run"\n' "$work" "$work" >"$work/storage.conf"
export CONTAINERS_STORAGE_CONF=$work/storage.conf BUILDAH_ISOLATION=chroot

# Copies into a root the system's libraries that a program needs.
copy_libraries() {
  { ldd "$1" || true; } 2>/dev/null | sed -n 's/^[^/]*\(\/.*\) (0x.*/\1/p' | { grep -vF "$tools/" || true; } |
    xargs -r -d '\n' cp --dereference --parents --target-directory "$2"
}

container=$(buildah from scratch)
root=$(buildah mount "$container")
mkdir -p "$root"/{bin,etc,root,usr/bin}
mkdir -m 1777 "$root/tmp"
cp "$(command -v busybox)" "$root/bin/"
copy_libraries "$root/bin/busybox" "$root"
for applet in $(busybox --list | grep -vxE 'busybox|nsenter|ionice'); do ln -s busybox "$root/bin/$applet"; done
ln -s /bin/env "$root/usr/bin/env"
echo 'root:x:0:0::/root:/bin/sh' >"$root/etc/passwd"
buildah config --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin --cmd 'sleep 2147483647' "$container"
buildah commit --quiet "$container" "docker-archive:$work/busybox.tar:localhost/busybox:e2e"

"$here/copy-node.sh" "$tools" "$root"
copy_libraries "$tools/bin/node" "$root"
for tool in nsenter ionice wipefs blkdiscard blkid mount umount dd rsync setpriv find du sync cryptsetup timeout cat \
  xargs tar sort join cut uniq comm touch; do
  rm -f "$root/bin/$tool"
  cp "$(command -v "$tool")" "$root/usr/bin/"
  copy_libraries "$root/usr/bin/$tool" "$root"
done
# BusyBox's shell would run its own applets in place of those tools.
cp --remove-destination "$(command -v dash)" "$root/bin/sh"
ln -s /opt/npm/bin/npm-cli.js "$root/usr/local/bin/npm"
buildah config --cmd '' "$container"
buildah commit --quiet "$container" localhost/base:e2e

container=$(buildah from scratch)
root=$(buildah mount "$container")
install -D "$("$here/../../../scripts/install-extra-tool.sh" restic)/restic" "$root/usr/bin/restic"
install -D -m 644 /dev/null "$root/etc/ssl/certs/ca-certificates.crt"
buildah commit --quiet "$container" localhost/restic:e2e

# The build borrows npm with this machine's settings, certificates and cache, none of which stays in the image.
cache=$(npm config get cache)
mkdir -p "$cache"
{
  cat "$(npm config get userconfig)" 2>/dev/null || true
  printf '\nregistry=%s\ncafile=/opt/ca.crt\ncache=/opt/npm-cache\nprefer-offline=true\n' "$(npm config get registry)"
} >"$work/npmrc"

# Usage: build_operator CHECKOUT TAG
build_operator() {
  local image=localhost/localvolume:$2
  BUILDER=buildah BASE_IMAGE=localhost/base:e2e RESTIC_IMAGE=localhost/restic:e2e "$1/scripts/build-image.sh" "$image" \
    --pull-never --volume "$tools/lib/node_modules/npm:/opt/npm:ro" --volume "$work/npmrc:/root/.npmrc:ro" \
    --volume "${NODE_EXTRA_CA_CERTS:-/etc/ssl/certs/ca-certificates.crt}:/opt/ca.crt:ro" --volume "$cache:/opt/npm-cache"
  buildah push --quiet "$image" "docker-archive:$work/$2.tar:$image"
}
build_operator "$here/../../.." current
build_operator "$release" released

# The guest's own containerd unpacks the images here, in seconds; under emulation that takes a minute.
socket=$(mktemp -d)
cat >"$work/containerd.toml" <<TOML
version = 2
root = "$work/store"
state = "$work/state"
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
grpc = { address = "$socket/containerd" }
TOML
"$guest/containerd" --config "$work/containerd.toml" --log-level error &
daemon=$!
trap 'kill "$daemon" 2>/dev/null || true; rm -rf "$socket"' EXIT
until [ -S "$socket/containerd" ]; do kill -0 "$daemon" && sleep 0.1 || exit 1; done
ctr=("$guest/ctr" --address "$socket/containerd" --namespace k8s.io images)
for archive in busybox current released; do "${ctr[@]}" import "$work/$archive.tar"; done
kill "$daemon"
wait "$daemon"
mke2fs -q -t ext4 -E lazy_itable_init=0,lazy_journal_init=0 -d "$work/store" "$output/containerd.img" 4G
rm -rf --one-file-system "$work"
