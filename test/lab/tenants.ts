// Namespaces with a database, to delete and restore. The StatefulSet controller and the scheduler are real. No kubelet
// runs, so the tests write the pods' files.
import { expect } from 'chai';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Json } from './api.ts';
import { podSpec } from './claims.ts';
import type { Lab } from './lab.ts';
import { condition, objectsOf } from './objects.ts';
import { eventually } from './wait.ts';

export const CLAIMS = ['data-db-0', 'wal-db-0'];
export const patiently = { timeout: 90_000, interval: 200 };

/** What `read` gives for the data of `deploy(text)`. */
export const rows = (text: string) => CLAIMS.map((name) => `${text} ${name}`);

export function tenantsOf(lab: Lab) {
  const addClass = (name, poolName, volumeBindingMode) =>
    lab.api.create('StorageClass', name, {
      ...{ provisioner: 'localvolume.io', parameters: { poolName } },
      ...{ volumeBindingMode, allowVolumeExpansion: true },
    });

  /** Adds a directory pool, and a class of its name. */
  async function addPool(name: string, spec: Json) {
    const path = join(lab.directory, name);
    mkdirSync(path);
    await lab.addPool(name, { directory: { path }, ...spec });
    await addClass(name, name, 'WaitForFirstConsumer');
  }

  return {
    addPool,
    /** Adds the classes `files` and `lvm`, whose pools keep deleted data for a day. */
    addPools: async () => {
      await addPool('files', { deletionDelay: '24h' });
      await lab.addPool('default', { lvm: { volumeGroup: 'data' }, deletionDelay: '24h' });
      await addClass('lvm', 'default', 'Immediate');
    },
    tenant: (namespace: string, storageClassName = 'files') => tenant(lab, namespace, storageClassName),
  };
}

function tenant(lab: Lab, namespace: string, storageClassName: string) {
  const { createClaim, untilGone } = objectsOf(lab);
  const where = { namespace };
  const get = (kind, name) => lab.api.get(kind, name, where);
  const records = async () =>
    (await lab.api.list('LeakedVolume')).filter(({ spec }) => spec.formerClaim?.namespace === namespace);
  const volumeOf = (name) =>
    eventually(async () => {
      const claim = await get('PersistentVolumeClaim', name);
      expect(claim?.status.phase, `claim ${namespace}/${name}`).to.equal('Bound');
      const volume = await lab.api.get('LocalVolume', claim.spec.volumeName);
      expect([volume.status.boundClaim?.uid, volume.status.phase]).to.eql([claim.metadata.uid, 'Ready']);
      return volume;
    }, patiently);
  const untilScheduled = () =>
    eventually(async () => expect((await get('Pod', 'db-0'))?.spec.nodeName, namespace).to.equal('a'), patiently);
  const untilRecords = (count) =>
    eventually(async () => {
      const found = await records();
      expect(found, namespace).to.have.length(count);
      return found;
    }, patiently);
  const create = () => lab.api.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } });

  /** Applies the manifests of a database with two claims, and writes `text` to both if it is given. */
  async function deploy(text?: string, storage = '1Mi', pod: Json = {}) {
    await create();
    const labels = { app: 'db' };
    const spec = { storageClassName, accessModes: ['ReadWriteOnce'], resources: { requests: { storage } } };
    await lab.api.create('StatefulSet', 'db', {
      metadata: where,
      spec: {
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec: podSpec([], pod) },
        volumeClaimTemplates: ['data', 'wal'].map((name) => ({ metadata: { name }, spec })),
      },
    });
    await untilScheduled();
    if (text) await write(text);
  }

  async function write(text: string) {
    for (const name of CLAIMS) writeFileSync(join((await volumeOf(name)).status.path, 'rows'), `${text} ${name}`);
  }

  /** Deletes all that `deploy` made. That is quicker than deleting the namespace. */
  async function destroy(recordCount = 2) {
    await lab.api.delete('StatefulSet', 'db', where);
    for (const name of CLAIMS) await lab.api.delete('PersistentVolumeClaim', name, where);
    return untilRecords(recordCount);
  }

  return {
    ...{ where, get, records, volumeOf, untilScheduled, untilRecords, create, deploy, write, destroy },
    undelete: (...args: string[]) => ['undelete', ...args, '-n', namespace, '--yes'],
    read: (names = CLAIMS) =>
      Promise.all(names.map(async (name) => readFileSync(join((await volumeOf(name)).status.path, 'rows'), 'utf8'))),

    /** Leaves the data "old" on record, and the database running on the data "new". */
    async deployTwice(storage = '1Mi', pod: Json = {}) {
      await deploy('old');
      await destroy();
      await deploy('new', storage, pod);
    },

    /** Makes a claim on LVM and deletes it. Returns its record's name. */
    async deletedClaim(name, spec: Json = {}) {
      await create();
      await createClaim(name, { storageClassName: 'lvm', ...spec }, where);
      const volume = await volumeOf(name);
      await lab.api.delete('PersistentVolumeClaim', name, where);
      await untilGone('LocalVolume', volume.metadata.name);
      return (await untilRecords(1))[0].metadata.name;
    },

    createRestore: (name: string, spec: Json) => lab.api.create('LocalRestore', name, { metadata: where, spec }),

    /** Waits until the restore has this reason, and returns it with its `message`. */
    untilRestore: (name: string, reason: string): Promise<Json> =>
      eventually(async () => {
        const restore = await get('LocalRestore', name);
        const { message, ...complete } = condition(restore, 'Complete') ?? {};
        expect(complete.reason, `${namespace}/${name}: ${message}`).to.equal(reason);
        return { ...restore, message };
      }, patiently),

    /** Returns the environment of a user who has only the role `edit`, in this namespace. */
    async addEditor() {
      const name = `editor-of-${namespace}`;
      await lab.api.create('RoleBinding', 'editor', {
        metadata: where,
        roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'edit' },
        subjects: [{ apiGroup: 'rbac.authorization.k8s.io', kind: 'User', name }],
      });
      const credentials = await lab.cluster.userCredentials(name);
      await eventually(() => lab.client(credentials).list('LocalRestore', where));
      return { env: { KUBECONFIG: lab.cluster.writeKubeconfig(credentials) } };
    },
  };
}
