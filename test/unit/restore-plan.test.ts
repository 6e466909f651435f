import { expect } from 'chai';
import { choose } from '../../src/binding/restore/choose.ts';
import { planUndelete } from '../../src/binding/restore/deleted.ts';
import { takeInventory } from '../../src/binding/restore/inventory.ts';
import { planSnapshots } from '../../src/binding/restore/snapshots.ts';
import { VERSION } from '../../src/runtime/version.ts';
import type { Json } from '../lab/api.ts';
import { deleted, merge, reporting } from './table.ts';

const at = (seconds) => new Date(seconds * 1000).toISOString();
const byName = (objects: Json[]) => new Map(objects.map((object) => [object.metadata.name, object]));

const record = (name, claim, time = 0, spec = {}) => ({
  metadata: { name, uid: name, creationTimestamp: at(time) },
  spec: {
    ...{ reason: 'Deleted', nodeName: 'a', poolName: 'lvm', volumeID: `vg:${name}` },
    ...{ formerClaim: { namespace: 'db', name: claim }, ...spec },
  },
});
const claim = (name, patch = {}) =>
  merge(
    { metadata: { namespace: 'db', name, uid: name }, spec: { volumeName: name }, status: { phase: 'Bound' } },
    patch,
  );
const volume = (name, patch = {}) =>
  merge(
    {
      kind: 'LocalVolume',
      metadata: { name, uid: name },
      spec: { nodeName: 'a', poolName: 'lvm', volumeID: `vg:${name}`, claimRef: { namespace: 'db', name, uid: name } },
      status: { phase: 'Ready' },
    },
    patch,
  );
const snapshot = (name, claimName, group?: string) => ({
  kind: 'LocalSnapshot',
  metadata: { namespace: 'db', name, creationTimestamp: at(0) },
  spec: { claimName, nodeName: 'a', poolName: 'lvm', volumeID: `vg:${name}`, group: group && { name: group, size: 2 } },
  status: { conditions: [{ type: 'Ready', status: 'True' }] },
});
const pod = (...claimNames) => ({
  metadata: { namespace: 'db', name: 'db-0' },
  spec: { nodeName: 'a', volumes: claimNames.map((claimName) => ({ persistentVolumeClaim: { claimName } })) },
});

function inventoryOf({ volumes = [], moves = false, ...objects }: Json) {
  const pvs = volumes.map(({ metadata, spec }) => ({
    metadata: {
      name: metadata.name,
      annotations: {
        'localvolume.io/volume': JSON.stringify({
          version: 1,
          uid: metadata.uid,
          followsPolicy: true,
          spec: { size: '1Gi', ...spec },
        }),
      },
    },
    spec: {},
  }));
  const pools = [
    { metadata: { name: 'lvm' }, spec: { lvm: {} } },
    { metadata: { name: 'files' }, spec: { directory: {} } },
  ];
  const status = { agentVersion: VERSION, moves: moves ? { address: '127.0.0.1:1' } : undefined };
  return takeInventory({
    ...{
      namespace: 'db',
      now: 0,
      claims: [],
      pods: [],
      snapshots: [],
      records: [],
      taken: new Map(),
      volumes,
      ...objects,
    },
    cluster: {
      ...{ volumes: byName(volumes), persistentVolumes: byName(pvs), pools: byName(pools) },
      localNodes: byName(['a', 'b'].map((name) => ({ metadata: { name }, status }))),
    },
  });
}

function outcomeOf(plan: () => Json) {
  try {
    return plan()
      .claims.map(({ action, name, nodeName }) => `${action} ${name} on ${nodeName}`)
      .join(', ');
  } catch (error) {
    if (!(error as Json).finding) throw error;
    return `${(error as Json).finding.reason}: ${(error as Error).message}`;
  }
}

describe('the record that an undelete takes', () => {
  const taken = (records: Json[], wanted: Json) =>
    choose(inventoryOf({ records }), wanted).map(
      (choice: Json) => choice.record?.metadata.name ?? choice.cause ?? choice.action,
    );

  it("is that of the claim's name, and is never guessed", () => {
    const chosen = (...records) => taken(records, { claimNames: ['c'] }).join();
    const ofSnapshot = record('snapshot', 'c', 9, { formerOwner: { namespace: 'db', name: 'c' } });
    const elsewhere = record('elsewhere', 'c', 9, { formerClaim: { namespace: 'other', name: 'c' } });
    const retained = record('retained', 'c', 9, { reason: 'Retained' });
    const replaced = record('replaced', 'c', 9, { replacedBy: 'back' });
    const wiped = { ...record('wiped', 'c', 3), ...reporting('PartlyDestroyed') };
    expect(chosen(record('only', 'c', 1), ofSnapshot, elsewhere, retained, replaced)).to.equal('only');
    expect(chosen(record('old', 'c', 1), record('new', 'c', 5000))).to.equal('Ask');
    expect(chosen(record('old', 'c', 1), wiped)).to.equal('Ask');
    expect(chosen(wiped)).to.contain('partly wiped');
    expect(chosen(retained)).to.contain('on record as Retained, so name that record: retained');
    expect(chosen(replaced)).to.contain('on record as replaced, so name that record: replaced');
  });

  it('is one of several only if that alone was deleted with another claim', () => {
    /** Each record is named CLAIM@SECOND, after when it was written. */
    const recordsOf = (names: string) =>
      names.split(' ').map((name) => {
        const [former = '', second] = name.split('@');
        const ofSnapshot = former === 'snapshot' && { formerOwner: { namespace: 'db', name: former } };
        return record(name, former, Number(second), { ...ofSnapshot });
      });
    const cases = {
      'data@0 wal@2 data@600': 'data@0 wal@2',
      'data@0 wal@602 data@600': 'data@600 wal@602',
      'data@0 wal@2 data@30': 'Ask wal@2',
      'data@0 wal@300 data@600': 'Ask wal@300',
      'data@0 wal@0 data@600 wal@600': 'Ask Ask',
      'data@0 wal@0 data@600 other@600': 'Ask other@600 wal@0',
      'data@0 data@600 snapshot@600': 'Ask snapshot@600',
    };
    for (const [records, expected] of Object.entries(cases))
      expect(taken(recordsOf(records), {}).join(' '), records).to.equal(expected);
    const wanted = { recordNames: ['data@0'], claimNames: ['wal'] };
    expect(taken(recordsOf('data@0 wal@0 data@600 wal@600'), wanted)).to.eql(['data@0', 'wal@0']);
  });
});

describe("a restore's plan for a claim", () => {
  const bound = (ofVolume = {}, ofClaim = {}) => ({
    claims: [claim('data', ofClaim)],
    volumes: [volume('data', ofVolume)],
  });
  const pending = (patch = {}) =>
    claim('data', merge({ spec: { volumeName: undefined }, status: { phase: 'Pending' } }, patch));
  const ownerReferences = [{ kind: 'Pod', name: 'da', controller: true }];
  const reserved = volume('rival', { spec: { claimRef: { name: 'data', uid: undefined } } });
  const rows: [string, Json, RegExp][] = [
    ['that is gone', {}, /^Create data on a$/],
    ['that has no volume', { claims: [pending()] }, /^Bind data on a$/],
    ['that has other data', bound(), /^Replace data on a$/],
    ['whose data may not be replaced', { ...bound(), replace: false }, /^ReplaceNeeded/],
    ['that is being deleted', { claims: [pending(deleted)] }, /^WaitingForDeletion/],
    ['of another mode', bound({}, { spec: { volumeMode: 'Block' } }), /^CannotRestore.*volumeMode Block/],
    ['of another provisioner', { claims: [claim('data')] }, /^CannotRestore.*no LocalVolume of its own/],
    [
      "that names another's volume",
      bound({ spec: { claimRef: { uid: 'other' } } }, { status: { phase: 'Pending' } }),
      /^CannotRestore.*not bound to it/,
    ],
    ['in another kind of pool', bound({ spec: { poolName: 'files' } }), /^CannotRestore.*has a directory.*has an LV/],
    [
      'that is encrypted',
      bound({ spec: { publish: 'CSI', encryption: { secretRef: { namespace: 'db', name: 'key' } } } }),
      /^CannotRestore.*not encrypted/,
    ],
    ['that is moving', bound({ status: { move: { name: 'off', stage: 'Copying' } } }), /^ClaimBusy.*off/],
    ['that another restore has', { taken: new Map([['data', 'first']]) }, /^ClaimBusy.*LocalRestore first/],
    ['for which another volume waits', { volumes: [reserved] }, /^CannotRestore.*rival reserved/],
  ];
  for (const [title, { replace = true, ...objects }, expected] of rows) {
    it(title, () => {
      const inventory = inventoryOf({ records: [record('old', 'data')], ...objects });
      expect(outcomeOf(() => planUndelete(inventory, { recordNames: ['old'] }, replace))).to.match(expected);
    });
  }

  it('that goes with its pod', () => {
    const inventory = inventoryOf({
      records: [record('old', 'da-ta')],
      claims: [claim('da-ta', { metadata: { ownerReferences } })],
    });
    expect(outcomeOf(() => planUndelete(inventory, {}, true))).to.match(/^CannotRestore.*ephemeral/);
  });
});

describe("a restore's plan for snapshots", () => {
  const nights = ['monday', 'tuesday'].flatMap((night) =>
    ['data', 'wal'].map((name) => snapshot(`${night}-${name}`, name, night)),
  );
  function plan(names: string, { nodeName = 'a', allowDifferentTimes = false, ...objects }: Json = {}) {
    const snapshots = [
      ...nights,
      snapshot('lone-data', 'data'),
      snapshot('lone-wal', 'wal'),
      ...(objects.snapshots ?? []),
    ];
    const inventory = inventoryOf({
      claims: [claim('data'), claim('wal')],
      volumes: ['data', 'wal'].map((name) => volume(name, { spec: { nodeName } })),
      pods: [pod('data', 'wal')],
      ...objects,
      snapshots,
    });
    const chosen = names.split(' ').map((name) => byName(snapshots).get(name));
    return outcomeOf(() => planSnapshots(inventory, chosen, { replace: true, allowDifferentTimes } as Json));
  }
  const BOTH = 'Replace data on a, Replace wal on a';

  it('takes those of one instant', () => expect(plan('monday-data monday-wal')).to.equal(BOTH));

  it('takes those of two instants only when asked in so many words', () => {
    for (const names of ['monday-data tuesday-wal', 'lone-data lone-wal', 'monday-data lone-wal']) {
      expect(plan(names)).to.match(/^DifferentTimes.*allowDifferentTimes/);
      expect(plan(names, { allowDifferentTimes: true })).to.equal(BOTH);
    }
    expect(plan('monday-data tuesday-wal', { pods: [] }), 'with the pod scaled down').to.match(/^DifferentTimes/);
    expect(plan('lone-data lone-wal', { pods: [] }), 'claims that have nothing in common').to.equal(BOTH);
  });

  it('refuses two of one claim, and one that is not ready', () => {
    expect(plan('monday-data tuesday-data')).to.match(/^SourceAmbiguous/);
    const late = { ...snapshot('late', 'data'), ...reporting('Creating', 'Ready') };
    expect(plan('late', { snapshots: [late] })).to.match(/^SourceNotReady/);
  });

  it('copies a snapshot to the node that its pod has moved to, and never parts the claims', () => {
    expect(plan('monday-data', { nodeName: 'b', moves: true })).to.equal('Replace data on b');
    expect(plan('monday-data', { nodeName: 'b' })).to.match(/^CannotRestore.*cannot be copied there/);
    expect(plan('monday-data monday-wal', { nodeName: 'b' })).to.equal(BOTH);
  });
});
