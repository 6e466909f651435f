import { expect } from 'chai';
import { readManifests } from '../../lab/installation.ts';
import { buildRelease, latestRelease } from '../../lab/release.ts';
import * as e2e from '../support/use-site.ts';

const { site, until, thisBuild } = e2e;

// It puts each number on all three volumes, and counts it as written only once all three have flushed it.
const WRITER = `
  n=0
  exec 3>/device
  until [ -e /stop ]; do
    n=$((n + 1))
    echo $n >>/thick/log
    echo $n >>/thin/log
    echo $n >&3
    sync /thick/log /thin/log /device
    echo $n >>/written
    sleep 1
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

  /** Applies a CRD in Helm's name, and returns its versions as the API server writes them. */
  async function applyCRD(crd, query = '') {
    const path = `/apis/${crd.apiVersion}/customresourcedefinitions/${crd.metadata.name}`;
    const headers = { 'content-type': 'application/apply-patch+yaml' };
    const applied = await site.api.request('PATCH', `${path}?fieldManager=helm&force=true${query}`, crd, headers);
    return applied.spec.versions;
  }

  /** Takes the printer columns off a CRD, so that there is something to update even if the release's CRDs are ours. */
  async function outdateCRD(name: string) {
    const { apiVersion, kind, metadata, spec } = await site.api.get('CustomResourceDefinition', name);
    const versions = [{ ...spec.versions[0], additionalPrinterColumns: undefined }];
    const { labels, annotations } = metadata;
    const older = { apiVersion, kind, metadata: { name, labels, annotations }, spec: { ...spec, versions } };
    expect(await applyCRD(older)).not.to.eql(spec.versions);
  }

  async function expectCRDsOf({ source }: e2e.Build) {
    for (const crd of readManifests(source, 'crds/*.yaml')) {
      const installed = await site.api.get(crd.kind, crd.metadata.name);
      expect(installed.spec.versions, crd.metadata.name).to.eql(await applyCRD(crd, '&dryRun=All'));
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
    const numbers = Array.from({ length: await written() }, (_, index) => String(index + 1));
    // Direct reads come from the disks, and not from the page cache.
    for (const file of ['/thick/log', '/thin/log', '/device']) {
      const read = `dd if=${file} bs=4096 count=16 iflag=direct status=none | tr -d '\\0'`;
      expect((await e2e.inPod('database', read)).split('\n'), file).to.eql(numbers);
    }
  });
});
