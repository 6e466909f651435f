#!/usr/bin/env bash
# Installs a Node.js that is too old for the program into .tools/old-node, to test what the program says there.
set -euo pipefail
tools=$(cd "$(dirname "$0")/.." && pwd)/.tools

[ ! -e "$tools/old-node/installed" ] || exit 0
conda=$(command -v micromamba || command -v mamba || command -v conda || echo "$tools/micromamba")
rm -rf "$tools/old-node"
MAMBA_ROOT_PREFIX=$tools/mamba "$conda" create --quiet --yes --prefix "$tools/old-node" \
  --override-channels --channel conda-forge nodejs=18
touch "$tools/old-node/installed"
