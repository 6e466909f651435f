IMAGE ?= localvolume-operator:$(shell sed -n 's/^appVersion: *//p' config/chart/Chart.yaml | tr -d "\"'")
E2E ?= 'test/e2e/*.test.ts' 'test/e2e/operator/*.test.ts'

.PHONY: image e2e e2e-backends e2e-backups e2e-moves e2e-csi e2e-disks e2e-disks-slice e2e-raid-slice guest-packages guest-images

image: ## Build the container image with docker or buildah (IMAGE=name:tag, BASE_IMAGE=name:tag)
	scripts/build-image.sh $(IMAGE)

guest-packages:
	@scripts/install-packages.sh qemu-system-x86_64:qemu-system-x86 qemu-img:qemu-utils mmdebstrap:mmdebstrap \
		mke2fs:e2fsprogs setpriv:util-linux buildah:buildah busybox:busybox-static rsync:rsync cryptsetup:cryptsetup-bin

guest-images: build guest-packages
	node test/lab/vm/cache.ts

e2e: guest-images ## Run the image and the chart under real pods, in virtual machines (needs root)
	mocha --bail --timeout 15m $(E2E) $(MOCHA)

# Each file starts guests of its own, and only one cluster runs at a time.
e2e-moves: guest-images ## Move LVs and PostgreSQL between two virtual machines, with faults in each phase (needs root)
	for file in test/e2e/moves/*.test.ts; do mocha --bail --timeout 15m $$file $(MOCHA) || exit; done

e2e-backups: guest-images ## Back up each kind of LV to S3, with faults, and bring PostgreSQL back in a new cluster (needs root)
	for file in test/e2e/backups/*.test.ts; do mocha --bail --timeout 20m $$file $(MOCHA) || exit; done

e2e-csi: guest-images conformance-tools ## Run CSI volumes under a real kubelet: PostgreSQL, snapshots, fio, encryption (needs root)
	mocha --bail --timeout 15m 'test/e2e/csi/*.test.ts' $(MOCHA)

e2e-disks: guest-images promtool ## Pull, corrupt, fill and retire disks under pods; SLICE=true leaves out the kubelet (needs root)
	mocha --bail --timeout 20m 'test/e2e/disks/*.test.ts' $(MOCHA)

e2e-disks-slice: ## Two cases of that, with no kubelet
	@SLICE=true $(MAKE) --no-print-directory e2e-disks MOCHA="--grep 'is put back|with autoExtend'"

e2e-raid-slice: guest-packages $(MODULES) ## Old and returning RAID legs, with no cluster (needs root)
	mocha --bail --timeout 15m test/e2e/disks/newest-legs.test.ts --grep 'an old leg waits|taken into its journal'

e2e-backends: guest-packages $(MODULES) ## The part of that which needs no cluster: the storage backends on a real kernel
	mocha --bail --timeout 15m 'test/e2e/*.test.ts' $(MOCHA)
