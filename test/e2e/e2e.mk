.PHONY: e2e image vm-image

vm-image: $(TOOLS)
	@scripts/install-packages.sh qemu-system-x86_64:qemu-system-x86 qemu-img:qemu-utils mmdebstrap:mmdebstrap \
		mke2fs:e2fsprogs setpriv:util-linux
	node test/lab/vm/root-image.ts
