# Any base with Node.js 24, npm, a shell, coreutils, findutils, GNU tar, util-linux 2.36 or later, and apt-get will do.
# With rsync 3.2 and cryptsetup 2.1 or later, it needs no apt-get.
ARG BASE_IMAGE=node:24-slim
# Any image with /usr/bin/restic and /etc/ssl/certs/ca-certificates.crt will do.
ARG RESTIC_IMAGE=restic/restic:0.18.1

FROM ${RESTIC_IMAGE} AS restic

FROM ${BASE_IMAGE} AS build
WORKDIR /build
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN node scripts/build.js

FROM ${BASE_IMAGE}
LABEL org.opencontainers.image.title="localvolume-operator" org.opencontainers.image.licenses="Apache-2.0"
# The agent runs the host's LVM and filesystem tools, through nsenter. Not every host has the others that it needs.
RUN for tool in nsenter ionice wipefs blkdiscard blkid mount umount dd; do "$tool" --version || exit 1; done
# Moves, encryption and groups of snapshots need these.
RUN { command -v rsync && command -v cryptsetup; } || \
  { apt-get update && apt-get install -y --no-install-recommends rsync cryptsetup-bin && rm -rf /var/lib/apt/lists/*; }
RUN for tool in rsync setpriv find xargs tar sort join cut uniq comm touch du sync cryptsetup timeout cat; do \
  "$tool" --version >/dev/null || exit 1; done
# The Jobs of backups run restic, which needs the authorities that vouch for stores.
COPY --from=restic /usr/bin/restic /usr/local/bin/
COPY --from=restic /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
RUN restic version
COPY --from=build /build/dist/localvolume.js /opt/localvolume/localvolume.mjs
COPY --from=build /build/LICENSE /build/dist/THIRD-PARTY-LICENSES.txt /build/dist/localvolume.cdx.json /opt/localvolume/
# A number, so that the kubelet can verify runAsNonRoot. The agent's DaemonSet asks for root.
USER 65532:65532
ENTRYPOINT ["node", "/opt/localvolume/localvolume.mjs"]
