// A cluster in a virtual machine, and an S3 server outside it that outlives the cluster.
import { expect } from 'chai';
import { requireRoot } from '../../lab/root.ts';
import { startStore, type Store } from '../../lab/s3.ts';
import { API_ADDRESS } from '../../lab/vm/network.ts';
import { condition, site, thisBuild, until } from '../support/site.ts';

export async function startCluster(...settings: string[]) {
  await site.start();
  await site.install(thisBuild, 'backups.enabled=true', ...settings);
}

export function useStore() {
  const parts = {} as { store: Store };
  before(async function () {
    requireRoot(this);
    parts.store = await startStore();
    site.storePort = parts.store.port;
  });
  afterEach('show the state after a failure', async function () {
    if (this.currentTest?.state === 'failed') await site.printState();
  });
  after(async () => {
    await site.stop();
    await parts.store?.stop();
  });
  return parts;
}

export const createSecret = (bucket, namespace = 'default') =>
  site.api.create('Secret', 'restic', { stringData: bucket.secret(`${API_ADDRESS}:${site.storePort}`) }, { namespace });

export const createClass = (name: string, parameters: object) =>
  site.api.create('StorageClass', name, {
    ...{ provisioner: 'localvolume.io', volumeBindingMode: 'WaitForFirstConsumer', allowVolumeExpansion: true },
    parameters,
  });

/** Waits for the end of a backup or a restore, expects this reason or one of these, and returns its status. */
export async function expectEnd(kind: string, name: string, reason: string | string[], namespace = 'default') {
  const object = await until(async () => {
    const seen = await site.api.get(kind, name, { namespace });
    expect(seen.status.phase, condition(seen, 'Complete')?.message).to.be.oneOf(['Succeeded', 'Failed']);
    return seen;
  });
  const complete = condition(object, 'Complete');
  expect(complete.reason, complete.message).to.be.oneOf([reason].flat());
  return object.status;
}

export const untilNothingTemporary = () =>
  until(async () => {
    const volumes = (await site.api.list('LocalVolume')).filter(({ spec }) => spec.temporaryFor);
    expect(volumes.map(({ metadata }) => metadata.name)).to.eql([]);
    expect(await site.vm.sh('lvs --noheadings --options lv_tags')).not.to.contain('temporary=true');
  });
