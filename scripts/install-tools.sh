#!/usr/bin/env bash
# Installs the pinned Node.js, Kubernetes, etcd, Helm and Prometheus from conda-forge into .tools/env.
set -euo pipefail

packages=(nodejs=24.16.0 kubernetes=1.34.3 etcd=3.4.16 kubernetes-helm=4.2.0 prometheus=2.34.0)
micromamba_url=https://github.com/mamba-org/micromamba-releases/releases/download/2.3.3-0/micromamba-linux-64
micromamba_sha256=9496f94a8b78c536573c93d946ec9bba74bd9ff79ee55aaa4b546e30db8f511b
tools=$(cd "$(dirname "$0")/.." && pwd)/.tools

fail() {
  echo "error: $*" >&2
  exit 1
}

download_micromamba() {
  [ "$(uname -sm)" = "Linux x86_64" ] || fail "install micromamba, mamba or conda first: the pinned micromamba is for Linux on x86-64"
  "$(dirname "$0")/install-packages.sh" curl:curl update-ca-certificates:ca-certificates
  curl --fail --silent --show-error --location --retry 3 --output "$tools/micromamba.part" "$micromamba_url" ||
    fail "could not download $micromamba_url; install micromamba, mamba or conda and try again"
  echo "$micromamba_sha256  $tools/micromamba.part" | sha256sum --check --status ||
    fail "the micromamba download does not match its pinned checksum; it was not run"
  install -m 755 "$tools/micromamba.part" "$tools/micromamba"
  rm "$tools/micromamba.part"
}

mkdir -p "$tools"
if [ "$(cat "$tools/env/pins" 2>/dev/null)" != "${packages[*]}" ]; then
  conda=$(command -v micromamba || command -v mamba || command -v conda || echo "$tools/micromamba")
  [ -x "$conda" ] || download_micromamba
  echo "Installing ${packages[*]} into .tools"
  rm -rf "$tools/env"
  MAMBA_ROOT_PREFIX=$tools/mamba "$conda" create --quiet --yes --prefix "$tools/env" \
    --override-channels --channel conda-forge "${packages[@]}"
fi
echo "${packages[*]}" >"$tools/env/pins"
