SHELL := /bin/bash
.DEFAULT_GOAL := help
# An older Kubernetes for the lab's control plane and kubectl, such as: make test KUBERNETES=1.32
KUBERNETES ?=
export KUBERNETES
export PATH := $(if $(KUBERNETES),$(CURDIR)/.tools/kubernetes-$(KUBERNETES)/bin:)$(CURDIR)/.tools/env/bin:$(CURDIR)/node_modules/.bin:$(PATH):/usr/sbin:/sbin

# Extra mocha arguments, such as: make integration MOCHA='--grep sweeper'
MOCHA ?=
# Which benchmarks to run, such as: make bench BENCH='latency burst'
BENCH ?=
HISTORIES ?= 100000
INTEGRATION := $(sort $(shell find test/integration -name '*.test.ts'))
# These follow the manual's longer procedures from end to end, and are left out of `make test` to keep it short.
GUIDE_TESTS := $(patsubst %,test/integration/%.test.ts,cli-plugin cli-undelete ephemeral import local-restore monitoring package restore runbooks samples undelete-pools)
# One control plane runs at a time, so these files go one after another, and all the rest beside them.
CLUSTER_TESTS := $(filter-out $(GUIDE_TESTS),$(shell grep -lE 'lab/(use-lab|lab|use-backups|control-plane)\.ts' $(INTEGRATION)))
HOST_TESTS := $(filter-out $(CLUSTER_TESTS) $(GUIDE_TESTS),$(INTEGRATION))
# Which files `make alone` runs, such as: make alone FILES=test/integration/leaks.test.ts
FILES ?= 'test/unit/**/*.test.ts' $(INTEGRATION)
CHECKS_LOG := dist/checks.log
TOOLS := .tools/env/pins
MODULES := node_modules/.package-lock.json
# Without root, the demo and the lab use directory pools, which need no system package.
SHOWCASE_PACKAGES := $(if $(filter 0,$(shell id -u)),host-packages)

.PHONY: help build generate format lint unit integration test crash mutants soak bench demo lab host-packages promtool clean
.PHONY: cluster-tests host-tests logged-checks guides alone decision-mutants chaos slice backlog
.PHONY: kubernetes kubernetes-slice routes routes-slice release

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  make %-17s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

$(TOOLS): scripts/install-tools.sh
	@scripts/install-tools.sh

$(MODULES): package-lock.json | $(TOOLS)
	npm ci --ignore-scripts --no-audit --no-fund

host-packages:
	@scripts/install-packages.sh lvm:lvm2 mkfs.ext4:e2fsprogs mkfs.xfs:xfsprogs losetup:mount git:git rsync:rsync setfacl:acl setfattr:attr \
		bwrap:bubblewrap pkill:procps

promtool: $(TOOLS)
	@scripts/install-promtool.sh

kubernetes: $(TOOLS)
	@$(if $(KUBERNETES),scripts/install-extra-tool.sh kubernetes-$(KUBERNETES) >/dev/null)

build: $(TOOLS) $(MODULES) kubernetes ## Bundle the program into dist/localvolume.js
	node scripts/build.js

generate: $(TOOLS) $(MODULES) ## Rewrite the generated files: CRDs, manifests, resource reference
	node scripts/generate.ts

format: $(TOOLS) $(MODULES) ## Format the code
	prettier --write --log-level warn .

lint: $(TOOLS) $(MODULES) ## Check lint rules, import cycles, types, format, generated files and the release workflow
	eslint --max-warnings 0 .
	depcruise src
	tsc
	prettier --check --log-level warn .
	node scripts/generate.ts --check
	bin=$$(scripts/install-extra-tool.sh actionlint) && $$bin/actionlint .github/workflows/*.yaml

unit: $(TOOLS) $(MODULES) promtool ## Run the unit tests
	mocha 'test/unit/**/*.test.ts' $(MOCHA)

integration: build host-packages ## Run the built program against a real API server and real LVM (needs root)
	mocha --timeout 120s 'test/integration/**/*.test.ts' $(MOCHA)

cluster-tests: build host-packages
	@mocha --timeout 120s $(CLUSTER_TESTS) $(MOCHA)

host-tests: build host-packages
	@mocha --timeout 120s $(HOST_TESTS) $(MOCHA)

# While the cluster holds one of the two jobs, these run one at a time.
logged-checks:
	@mkdir -p $(dir $(CHECKS_LOG)) && $(MAKE) --output-sync --assume-old=build lint unit host-tests >$(CHECKS_LOG) 2>&1 \
		|| { echo "A check that needs no cluster has failed. See $(CHECKS_LOG), which is printed at the end."; exit 1; }

test: build host-packages promtool ## Run lint, unit and all of integration but the guides; what needs no cluster runs beside what does
	@$(MAKE) --jobs=2 --keep-going --no-print-directory --assume-old=build cluster-tests logged-checks; status=$$?; \
		cat $(CHECKS_LOG); \
		if [ $$status = 0 ]; then echo 'Both halves passed.'; else echo 'FAILED: see both halves above.'; fi; exit $$status

guides: build host-packages ## Follow the manual: install the package, import, restore, alerts, runbooks, samples (needs root)
	mocha --timeout 120s $(GUIDE_TESTS) $(MOCHA)

routes: build ## Install, change, upgrade, uninstall and reinstall by each route, against a real API server
	mocha --timeout 5m 'test/routes/*.test.ts' $(MOCHA)

routes-slice: ## The part of that which CI runs: Helm 3, as `make e2e` has Helm 4
	@$(MAKE) --no-print-directory routes MOCHA="--grep '^Helm 3 |^GKE'"

kubernetes-slice: build host-packages ## Run the tests that lean most on the control plane; meant for KUBERNETES=1.32 (needs root)
	mocha --timeout 120s $(patsubst %,test/integration/%.test.ts,access scheduling typos) $(MOCHA)

alone: build host-packages promtool ## Run each test on a set-up of its own, backwards or shuffled by SEED (needs root)
	@mocha --timeout 120s --require ./test/lab/alone.ts $(FILES) $(MOCHA)

crash: build host-packages guest-packages ## Kill each role before and after each of its steps (needs root)
	mocha --timeout 120s 'test/crash/*.test.ts' $(MOCHA)

chaos: build host-packages ## Break nodes, disks and controllers at random under busy users (needs root)
	mocha --timeout 120s test/soak/chaos.test.ts $(MOCHA)

slice: build host-packages guest-packages ## Crash each operation at its essential steps, and strike each fault of chaos once (needs root)
	SLICE=true mocha --timeout 120s 'test/crash/*.test.ts' test/soak/chaos.test.ts $(MOCHA)

backlog: build host-packages ## Sweep 2,000 abandoned volumes while a new one is made (needs root)
	mocha --timeout 120s test/soak/backlog.test.ts $(MOCHA)

decision-mutants: $(TOOLS) $(MODULES) ## Take out each condition of the dangerous decisions in turn, and see a table fail
	mocha --reporter dot test/mutants/decisions.test.ts $(MOCHA)

mutants: decision-mutants build host-packages guest-packages ## The same, then each of the other safety checks (needs root)
	mocha test/mutants/checks.test.ts $(MOCHA)

soak: build host-packages ## Play 100,000 random histories, then chaos against the lab (needs root)
	HISTORIES=$(HISTORIES) mocha --timeout 120s test/unit/model.test.ts test/soak/faults.test.ts test/soak/chaos.test.ts \
		test/soak/held-drain.test.ts $(MOCHA)

bench: build host-packages guest-packages ## Measure speed, memory and API load (needs root)
	@scripts/install-packages.sh socat:socat openssl:openssl
	node test/bench/main.ts $(BENCH)

demo: build $(SHOWCASE_PACKAGES) ## Show a volume's life and a node's removal on a real local cluster
	node test/lab/demo.ts

lab: build $(SHOWCASE_PACKAGES) ## Leave that cluster up to play with, until Ctrl-C
	node test/lab/playground.ts

release: build ## Pack the chart, the manifests and the plugin into dist/release (IMAGE=name:version)
	rm -rf dist/release
	scripts/pack-release.sh $(IMAGE) dist/release

clean: ## Remove everything that make has built or downloaded
	rm -rf dist node_modules .tools .lab

-include test/e2e/e2e.mk
-include test/upgrade/upgrade.mk
-include test/conformance/conformance.mk
