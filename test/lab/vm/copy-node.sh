#!/usr/bin/env bash
# Usage: copy-node.sh TOOLS_FOLDER ROOT
# Copies Node.js, and the libraries that it takes from TOOLS_FOLDER, into ROOT/opt/node, and puts it on ROOT's PATH.
set -euo pipefail
tools=$1
root=$2

mkdir -p "$root"/opt/node/{bin,lib} "$root/usr/local/bin"
cp "$tools/bin/node" "$root/opt/node/bin/"
ldd "$tools/bin/node" | sed -n 's/.* => \(.*\) (0x.*/\1/p' | grep -F "$tools/" |
  xargs -d '\n' cp --dereference --target-directory "$root/opt/node/lib"
ln -s /opt/node/bin/node "$root/usr/local/bin/node"
