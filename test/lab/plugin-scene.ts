// A cluster of two tenants for the plugin to look at. It is written by hand and no operator runs, so it stays as it is,
// and the plugin runs inside the test's process, so that every command can be tried in many ways within seconds.
import type { Command } from 'commander';
import { createProgram } from '../../src/cli/index.ts';
import { normalizeArguments } from '../../src/cli/shared/arguments.ts';
import { messageOf } from '../../src/kube/errors.ts';
import type { Json } from './api.ts';
import type { Lab } from './lab.ts';
import { objectsOf } from './objects.ts';

export const TENANTS = ['ci', 'prod'];
const HOSTNAME = 'kubernetes.io/hostname';

/** The commands that run, by their words, such as "leaks purge". */
export function commandsOf(parent = createProgram('plugin'), words: string[] = []): [string, Command][] {
  if (parent.commands.length === 0) return [[words.join(' '), parent]];
  return parent.commands.flatMap((command) => commandsOf(command, [...words, command.name()]));
}

/** Returns what a command prints, and its error if it fails. Only one may run at a time. */
export async function runInProcess(args: string[]) {
  const program = createProgram('plugin');
  for (const [, command] of commandsOf(program)) command.exitOverride().configureOutput({ writeErr: () => undefined });
  const printed = { stdout: '', stderr: '', error: '' };
  const { log, error } = console;
  const { exitCode } = process;
  console.log = (line) => (printed.stdout += `${line}\n`);
  console.error = (line) => (printed.stderr += `${line}\n`);
  try {
    await program.exitOverride().parseAsync(normalizeArguments(program, args) ?? args, { from: 'user' });
  } catch (thrown) {
    printed.error = messageOf(thrown);
  } finally {
    Object.assign(console, { log, error });
    process.exitCode = exitCode;
  }
  return printed;
}

export const conditionOf = (type: string, status: string, reason: string, message = `${reason}.`) => ({
  ...{ type, status, reason, message },
  lastTransitionTime: '2030-01-01T00:00:00Z',
});

export function sceneOf(lab: Lab) {
  const { createClaim, untilBound } = objectsOf(lab);
  const ready = ['Ready', 'StorageReady'].map((type) => conditionOf(type, 'True', 'Available'));

  async function addNode(name: string, alive: boolean) {
    const conditions = [{ type: 'Ready', status: alive ? 'True' : 'Unknown' }];
    await lab.api.create('Node', name, { metadata: { labels: { [HOSTNAME]: name } }, status: { conditions } });
    const member = (disk: string, state = 'Active') => ({
      ...{ name: `/dev/disk/by-id/${disk}`, uuid: disk, path: `/dev/${disk}` },
      ...{ state, size: '10Gi', used: '1Gi' },
    });
    const pools = ['default', 'other'].map((pool) => ({
      ...{ name: pool, health: 'Healthy', location: pool, size: '20Gi', free: '18Gi', largestVolume: '18Gi' },
      group: { disks: [], members: [member(`${pool}-1`), member(`${pool}-2`)] },
    }));
    const unusedDisks = [{ name: '/dev/disk/by-id/blank', path: '/dev/blank', size: '10Gi' }];
    await lab.api.create('LocalNode', name);
    await lab.api.patchStatus('LocalNode', name, {
      ...{ pools, unusedDisks, csi: true },
      moves: { address: '127.0.0.1:1', publicKey: 'none' },
    });
    if (!alive) return;
    await lab.api.create('Lease', `agent-${name}`, {
      metadata: { labels: { 'localvolume.io/role': 'agent' } },
      spec: { holderIdentity: name, leaseDurationSeconds: 3600, renewTime: '2030-01-01T00:00:00.000000Z' },
    });
  }

  /** The volume NAMESPACE-NAME with its PersistentVolume, and the claim NAME. Under `formerUID` that is a new one. */
  async function addVolume(namespace: string, claimName: string, { nodeName = 'a', formerUID = '' } = {}) {
    const name = `${namespace}-${claimName}`;
    const claim = await createClaim(claimName, formerUID ? {} : { volumeName: name }, { namespace });
    const claimRef = { namespace, name: claimName, uid: formerUID || claim.metadata.uid };
    const { metadata, spec } = await lab.api.create('LocalVolume', name, {
      metadata: { finalizers: ['localvolume.io/cleanup'] },
      spec: { nodeName, size: '100Mi', volumeID: `vg:${name}`, claimRef },
    });
    await lab.api.patchStatus('LocalVolume', name, { phase: 'Ready', capacity: '100Mi', conditions: ready });
    const annotation = JSON.stringify({ version: 1, uid: metadata.uid, followsPolicy: false, spec });
    await addPV(name, nodeName, claimRef, { annotations: { 'localvolume.io/volume': annotation } });
    if (!formerUID) await untilBound(claimName, { namespace });
  }

  function addPV(name: string, nodeName: string, claimRef: Json, metadata: Json = {}) {
    const nodeSelectorTerms = [{ matchExpressions: [{ key: HOSTNAME, operator: 'In', values: [nodeName] }] }];
    return lab.api.create('PersistentVolume', name, {
      metadata,
      spec: {
        ...{ claimRef, capacity: { storage: '100Mi' }, accessModes: ['ReadWriteOnce'] },
        ...{ local: { path: `/dev/default/${name}` }, nodeAffinity: { required: { nodeSelectorTerms } } },
      },
    });
  }

  function addRecord(name: string, reason: string, formerClaim?: Json, spec: Json = {}) {
    return lab.api.create('LeakedVolume', name, {
      spec: {
        ...{ nodeName: 'a', poolName: 'default', volumeID: `vg:${name}`, size: '100Mi', deletionPolicy: 'Retain' },
        ...{ reason, formerClaim, formerOwner: { name: `was-${name}`, uid: name }, ...spec },
      },
    });
  }

  const addNamespace = (name: string) => lab.api.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });

  async function addTenant(namespace: string) {
    await addNamespace(namespace);
    const foreign = await createClaim('foreign', { volumeName: `${namespace}-foreign` }, { namespace });
    const publishing = { publish: 'CSI', encryption: { secretRef: { namespace, name: 'old-key' } } };
    const snapshot = { claimName: 'data', nodeName: 'a', poolName: 'default', volumeID: `vg:${namespace}-nightly` };
    await Promise.all([
      addVolume(namespace, 'data'),
      addVolume(namespace, 'stuck', { nodeName: 'dead' }),
      addVolume(namespace, 'restored', { nodeName: 'b', formerUID: 'former' }),
      addPV(`${namespace}-foreign`, 'a', { namespace, name: 'foreign', uid: foreign.metadata.uid }),
      addRecord(`${namespace}-retained`, 'Retained', { namespace, name: 'kept' }),
      addRecord(
        `${namespace}-deleted`,
        'Deleted',
        { namespace, name: 'gone' },
        { publishing, purgeAfter: '2100-01-01T00:00:00Z' },
      ),
      ...['old-key', 'new-key', 'restic', 'other'].map((name) =>
        lab.api.apply({
          apiVersion: 'v1',
          kind: 'Secret',
          metadata: { namespace, name },
          stringData: { passphrase: 'x' },
        }),
      ),
      lab.api.create('LocalSnapshot', 'nightly', { metadata: { namespace }, spec: snapshot }),
    ]);
    const taken = { phase: 'Ready', capacity: '100Mi', conditions: ready };
    await lab.api.patchStatus('LocalSnapshot', 'nightly', taken, { namespace });
    await untilBound('foreign', { namespace });
  }

  async function build() {
    await Promise.all([
      ...['default', 'other'].map((name) => lab.addPool(name, { lvm: { volumeGroup: name } })),
      ...['a', 'b', 'dead'].map((name) => addNode(name, name !== 'dead')),
      ...TENANTS.map(addTenant),
    ]);
  }

  return { build, addNode, addNamespace, addVolume, addRecord };
}
