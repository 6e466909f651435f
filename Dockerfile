# Any base with Node.js 24, npm, a shell and util-linux's nsenter and ionice will do.
ARG BASE_IMAGE=node:24-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /build
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN node scripts/build.js

FROM ${BASE_IMAGE}
LABEL org.opencontainers.image.title="localvolume-operator" org.opencontainers.image.licenses="Apache-2.0"
# The image holds no storage tools: the agent runs the host's own, through nsenter.
RUN ["nsenter", "--version"]
# Wipes run at idle IO priority.
RUN ["ionice", "--version"]
COPY --from=build /build/dist/localvolume.js /opt/localvolume/localvolume.mjs
COPY LICENSE /opt/localvolume/
# A number, so that the kubelet can verify runAsNonRoot. The agent's DaemonSet asks for root.
USER 65532:65532
ENTRYPOINT ["node", "/opt/localvolume/localvolume.mjs"]
