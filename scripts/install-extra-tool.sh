#!/usr/bin/env bash
# Usage: install-extra-tool.sh NAME
# Installs a pinned program that only some tests need into .tools/NAME, and prints the folder of its commands.
set -euo pipefail
tools=$(cd "$(dirname "$0")/.." && pwd)/.tools
name=${1:?usage: install-extra-tool.sh NAME}

case $name in
  # Too old for the program, to test what it says there.
  old-node) packages=(nodejs=18) ;;
  helm-3) packages=(kubernetes-helm=3.19.0) ;;
  kubernetes-1.32) packages=(kubernetes-server=1.32.3 kubernetes-client=1.32.3) ;;
  kubernetes-1.33) packages=(kubernetes=1.33.4) ;;
  restic) packages=(restic=0.18.1) ;;
  # An S3 server.
  garage) packages=(garage=2.2.0) ;;
  actionlint) packages=(actionlint=1.7.12) ;;
  # Only for the programs in test/conformance/go.mod.
  go) packages=(go-nocgo=1.26.3) ;;
  *)
    echo "error: $name is not pinned. There are old-node, helm-3, kubernetes-1.32, kubernetes-1.33, restic, garage, actionlint and go." >&2
    exit 1
    ;;
esac

if [ "$(cat "$tools/$name/pins" 2>/dev/null)" != "${packages[*]}" ]; then
  conda=$(command -v micromamba || command -v mamba || command -v conda || echo "$tools/micromamba")
  rm -rf "${tools:?}/$name"
  MAMBA_ROOT_PREFIX=$tools/mamba "$conda" create --quiet --yes --prefix "$tools/$name" \
    --override-channels --channel conda-forge "${packages[@]}" >&2
  echo "${packages[*]}" >"$tools/$name/pins"
fi
echo "$tools/$name/bin"
