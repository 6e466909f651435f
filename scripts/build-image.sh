#!/usr/bin/env bash
# Usage: build-image.sh NAME[:TAG] [BUILD_OPTION...]
# Builds the Dockerfile with docker when an engine answers, else with buildah.
# BUILDER=docker or BUILDER=buildah decides instead; BASE_IMAGE replaces the base, and RESTIC_IMAGE restic's source.
set -euo pipefail
cd "$(dirname "$0")/.."
image=${1:?usage: build-image.sh NAME[:TAG] [BUILD_OPTION...]}
shift

builder=${BUILDER:-$(docker info >/dev/null 2>&1 && echo docker || echo buildah)}
case $builder in
  docker) ;;
  buildah) scripts/install-packages.sh buildah:buildah crun:crun ;;
  *)
    echo "error: BUILDER is '$builder', but must be docker or buildah" >&2
    exit 1
    ;;
esac
exec "$builder" build --tag "$image" ${BASE_IMAGE:+--build-arg "BASE_IMAGE=$BASE_IMAGE"} \
  ${RESTIC_IMAGE:+--build-arg "RESTIC_IMAGE=$RESTIC_IMAGE"} "$@" .
