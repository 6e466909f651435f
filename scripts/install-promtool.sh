#!/usr/bin/env bash
# conda-forge's Prometheus has no promtool. Debian's has, and is only unpacked: installing it would start a server.
set -euo pipefail

tools=$(cd "$(dirname "$0")/.." && pwd)/.tools
command -v promtool >/dev/null && exit 0

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
download() { apt-get download -qq "$1" 2>>errors; }
# Newer releases ship it as a package of its own.
fetch() { download promtool || download prometheus; }
if ! fetch && ! { apt-get update -qq &>>errors || true; fetch; }; then
  cat errors >&2
  echo "error: promtool is missing. Put it on PATH or, on Debian or Ubuntu, run: sudo apt-get update" >&2
  exit 1
fi
dpkg-deb --extract ./*.deb unpacked
install -m 755 unpacked/usr/bin/promtool "$tools/env/bin/promtool"
