import { expect } from 'chai';
import { readManifests } from '../../lab/installation.ts';
import { buildRelease, latestRelease } from '../../lab/release.ts';
import * as e2e from '../support/use-site.ts';

const { site, until, thisBuild } = e2e;

// It puts each number on all three volumes, and counts it as written only once all three have flushed it.
const WRITER = `
  n=0
  until [ -e /stop ]; do
    n=$((n + 1))
    echo $n >>/thick/log
    echo $n >>/thin/log
    echo $n | dd of=/device seek=$n conv=sync,notrunc status=none
    sync /thick/log /thin/log /device
    echo $n >>/written
    sleep 0.5
  done`;

describe(`Helm, from release ${latestRelease.version} under a writing pod,`, () => {
  let released: e2e.Build;
  let claims: string[];

  e2e.useSite(
    async () => {
      released = { source: await buildRelease(latestRelease), tag: 'released' };
      await site.install(released);
      claims = await e2e.createClaimOfEachKind();
      await e2e.createPod('database', claims, WRITER);
    },
    { installed: false },
  );

  const written = async () => Number(await e2e.inPod('database', 'tail -n 1 /written'));

  /** Takes the printer columns off a CRD, so that there is something to update even while the CRDs are the release's. */
  async function outdateCRD(name: string) {
    const { apiVersion, kind, metadata, spec } = await site.api.get('CustomResourceDefinition', name);
    const versions = [{ ...spec.versions[0], additionalPrinterColumns: undefined }];
    const { labels, annotations } = metadata;
    const older = { apiVersion, kind, metadata: { name, labels, annotations }, spec: { ...spec, versions } };
    const path = `/apis/${apiVersion}/customresourcedefinitions/${name}?fieldManager=helm&force=true`;
    const applied = await site.api.request('PATCH', path, older, { 'content-type': 'application/apply-patch+yaml' });
    expect(applied.spec.versions).not.to.eql(spec.versions);
  }

  async function expectCRDsOf({ source }: e2e.Build) {
    for (const { kind, metadata, spec } of readManifests(source, 'crds/*.yaml')) {
      expect((await site.api.get(kind, metadata.name)).spec.versions, metadata.name).to.eql(spec.versions);
    }
  }

  it('upgrades to this build and rolls back, and loses no write', async () => {
    await until(async () => expect(await written()).to.be.above(0));
    const [identities, container] = [await e2e.identities(), await e2e.containerOf('database')];

    /** Growing a volume shows that the build's controller and agent have both taken up their work. */
    async function changeTo(build: e2e.Build, helmCommand: string[], size: string) {
      await site.helm(helmCommand);
      await site.untilRunning(build);
      await expectCRDsOf(build);
      await site.api.patch('LocalVolume', 'device', { spec: { size } });
      await until(async () => {
        expect((await site.api.get('PersistentVolume', 'device')).spec.capacity.storage).to.equal(size);
      });
      for (const claim of claims) await e2e.untilReady((await e2e.volumeOfClaim(claim)).metadata.name);
      expect([await e2e.identities(), await e2e.containerOf('database')]).to.eql([identities, container]);
      const soFar = await written();
      await until(async () => expect(await written(), 'the pod goes on writing').to.be.above(soFar));
    }

    await outdateCRD('localnodes.localvolume.io');
    const upgrade = ['upgrade', 'localvolume', e2e.chartOf(thisBuild), '--reset-then-reuse-values'];
    await changeTo(thisBuild, [...upgrade, '--set', `image.tag=${thisBuild.tag}`], '24Mi');
    await changeTo(released, ['rollback', 'localvolume'], '32Mi');

    await e2e.inPod('database', 'touch /stop');
    expect(await e2e.outputOf('database'), "the writer's errors").to.equal('');
    const count = await written();
    const numbers = Array.from({ length: count }, (_, index) => String(index + 1));
    // Direct reads come from the disks, and not from the page cache.
    for (const file of ['/thick/log', '/thin/log', '/device']) {
      const read = `dd if=${file} bs=4096 count=${Math.ceil((count + 1) / 8)} iflag=direct status=none | tr -d '\\0'`;
      expect((await e2e.inPod('database', read)).split('\n'), file).to.eql(numbers);
    }
  });
});
