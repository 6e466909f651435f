SHELL := /bin/bash
.DEFAULT_GOAL := help
export PATH := $(CURDIR)/.tools/env/bin:$(CURDIR)/node_modules/.bin:$(PATH):/usr/sbin:/sbin

# Extra mocha arguments, such as: make integration MOCHA='--grep sweeper'
MOCHA ?=
TOOLS := .tools/env/pins
MODULES := node_modules/.package-lock.json
# Without root, the demo and the lab use directory pools, which need no system package.
SHOWCASE_PACKAGES := $(if $(filter 0,$(shell id -u)),host-packages)
SERVER_UNIT := /etc/systemd/system/prometheus.service

.PHONY: help build generate format lint unit integration test demo lab host-packages promtool clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  make %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

$(TOOLS): scripts/install-tools.sh
	@scripts/install-tools.sh

$(MODULES): package-lock.json | $(TOOLS)
	npm ci --ignore-scripts --no-audit --no-fund

host-packages:
	@scripts/install-packages.sh lvm:lvm2 mkfs.ext4:e2fsprogs mkfs.xfs:xfsprogs losetup:mount git:git

# Debian ships promtool with the Prometheus server. Masking its service first keeps that from starting, now or at boot.
# A service of that name that is already there is left alone.
promtool:
	@command -v promtool >/dev/null || [ $(SERVER_UNIT) -ef /dev/null ] || \
		{ command -v apt-get && ! systemctl cat prometheus && mkdir -p $(dir $(SERVER_UNIT)) && ln -s /dev/null $(SERVER_UNIT); } &>/dev/null || \
		{ echo "error: promtool is missing. Put it on PATH or, on a Debian or Ubuntu machine that runs no Prometheus:" >&2; \
		echo "  sudo systemctl mask prometheus && sudo apt-get install -y --no-install-recommends prometheus" >&2; exit 1; }
	@scripts/install-packages.sh promtool:prometheus

build: $(TOOLS) $(MODULES) ## Bundle the program into dist/localvolume.js
	node scripts/build.js

generate: $(TOOLS) $(MODULES) ## Rewrite the generated files: CRDs, manifests, resource reference
	node scripts/generate.ts

format: $(TOOLS) $(MODULES) ## Format the code
	prettier --write --log-level warn .

lint: $(TOOLS) $(MODULES) ## Check lint rules, types, format and generated files
	eslint --max-warnings 0 .
	tsc
	prettier --check --log-level warn .
	node scripts/generate.ts --check

unit: $(TOOLS) $(MODULES) promtool ## Run the unit tests
	mocha 'test/unit/**/*.test.ts' $(MOCHA)

integration: build host-packages ## Run the built program against a real API server and real LVM (needs root)
	mocha --timeout 120s 'test/integration/**/*.test.ts' $(MOCHA)

test: lint unit integration ## Run lint, unit and integration

demo: build $(SHOWCASE_PACKAGES) ## Show a volume's life and a node's removal on a real local cluster
	node test/lab/demo.ts

lab: build $(SHOWCASE_PACKAGES) ## Leave that cluster up to play with, until Ctrl-C
	node test/lab/playground.ts

clean: ## Remove everything that make has built or downloaded
	rm -rf dist node_modules .tools .lab

-include test/e2e/e2e.mk
