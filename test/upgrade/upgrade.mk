.PHONY: upgrade

upgrade: build host-packages guest-packages ## Upgrade from each release to this build, and roll back (needs root)
	mocha --bail --timeout 10m 'test/upgrade/*.test.ts' $(MOCHA)
