#!/usr/bin/env bash
# Usage: install-packages.sh COMMAND:DEBIAN_PACKAGE...
# Installs the package of each missing command when root; otherwise prints the command to run.
set -euo pipefail

missing=()
for pair in "$@"; do
  PATH=$PATH:/usr/sbin:/sbin command -v "${pair%%:*}" >/dev/null || missing+=("${pair#*:}")
done
[ ${#missing[@]} -gt 0 ] || exit 0

if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
  echo "error: system packages are missing. On Debian or Ubuntu, run:" >&2
  echo "  sudo apt-get update && sudo apt-get install -y --no-install-recommends ${missing[*]}" >&2
  exit 1
fi
# One unreachable third-party source fails the update but need not fail the install.
apt-get update -qq || true
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
