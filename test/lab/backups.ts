// A lab that makes backups of directory volumes. Those of LVs need a real kernel, and so are in test/e2e/backups.
import { expect } from 'chai';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Json } from './api.ts';
import { claimsOf, podSpec } from './claims.ts';
import { allowJobs, BACKUP_FLAGS, startJobRunner } from './job-runner.ts';
import type { Lab } from './lab.ts';
import { ownDirectory } from './moves.ts';
import { condition } from './objects.ts';
import { startStore } from './s3.ts';
import { eventually } from './wait.ts';

export const patiently = { timeout: 110_000, interval: 100 };

/** Returns each file and folder with its owner, its mode and its content. */
export function treeOf(path: string) {
  const names = readdirSync(path, { recursive: true, encoding: 'utf8' }).sort();
  return names.map((name) => {
    const status = statSync(join(path, name));
    return [name, status.uid, status.mode & 0o777, status.isFile() && readFileSync(join(path, name), 'base64')];
  });
}

export type Parts = Awaited<ReturnType<typeof startBackups>>;

/** Starts the store, a node with a pool of directories, the controller, and what runs its Jobs. */
export async function startBackups(lab: Lab) {
  await lab.addPool('default', { ...ownDirectory(), deletionDelay: '24h' });
  await Promise.all([allowJobs(lab), claimsOf(lab).createClass('files', { volumeBindingMode: 'Immediate' })]);
  const proxy = await lab.startProxy();
  const flags = [...BACKUP_FLAGS, '--backup-patience', '20s', '--backups-per-node', '4'];
  const [store, node] = await Promise.all([
    startStore(),
    lab.addNode('a', { lvm: false }),
    lab.startController({ flags, proxy }),
  ]);
  const runner = await startJobRunner(lab, ['a']);
  return { store, node, proxy, runner, stop: () => Promise.all([runner.stop(), store.stop()]) };
}

export function tenantsOfBackups(lab: Lab, parts: Parts) {
  const { createClaim, volumeOf } = claimsOf(lab);

  /** A new namespace with the Secret `restic`, for a bucket of its own unless it is given one. */
  async function tenant(namespace: string, { bucket: shared, labels }: Json = {}) {
    const where = { namespace };
    const bucket = shared ?? (await parts.store.addBucket(namespace));
    await lab.api.create('Namespace', namespace, { metadata: { labels } });
    await lab.api.create('Secret', 'restic', { stringData: bucket.secret() }, where);
    await eventually(async () => expect(await lab.api.get('ServiceAccount', 'default', where)).to.be.an('object'));
    const untilEnded = (kind: string, name: string): Promise<Json> =>
      eventually(async () => {
        const object = await lab.api.get(kind, name, where);
        const { reason, message } = condition(object, 'Complete') ?? {};
        expect(object.status.phase, `${name}: ${message}`).to.be.oneOf(['Succeeded', 'Failed', 'Planned']);
        return { ...object.status, reason, message };
      }, patiently);
    const make = (kind: string) => async (name: string, spec: Json) => {
      await lab.api.create(kind, name, { spec }, where);
      return untilEnded(kind, name);
    };
    const pathOf = async (claimName: string) => (await volumeOf(claimName, where)).status.path as string;
    return {
      ...{ where, bucket, untilEnded, pathOf },
      /** Returns the claim's directory. */
      addClaim: async (name: string, metadata: Json = {}) => {
        await createClaim(name, { storageClassName: 'files', size: '64Mi' }, { ...where, ...metadata });
        return pathOf(name);
      },
      addPod: (name: string, claimNames: string[], spec: Json = {}) =>
        lab.api.create('Pod', name, { spec: podSpec(claimNames, spec) }, where),
      backUp: (name: string, spec: Json) =>
        make('LocalBackup')(name, { secretName: 'restic', allowLive: true, ...spec }),
      restore: (name: string, backup: Json = {}, spec: Json = {}) =>
        make('LocalRestore')(name, { backup: { secretName: 'restic', ...backup }, ...spec }),

      /** Waits until no Job, temporary claim or temporary volume is left. */
      untilCleared: () =>
        eventually(async () => {
          const query = { labelSelector: 'localvolume.io/job-of' };
          const served = await Promise.all(
            ['Job', 'Pod', 'PersistentVolumeClaim'].map((kind) => lab.api.list(kind, { ...where, query })),
          );
          const volumes = (await lab.api.list('LocalVolume')).filter(
            ({ spec }) => spec.temporaryFor?.namespace === namespace,
          );
          const records = (await lab.api.list('LeakedVolume')).filter(
            ({ spec: { formerClaim } }) =>
              formerClaim?.namespace === namespace && formerClaim.name.startsWith('restore-of-'),
          );
          expect([...served.flat(), ...volumes, ...records].map(({ metadata }) => metadata.name)).to.eql([]);
        }, patiently),
    };
  }

  return tenant;
}
