import { expect } from 'chai';
import { isGenericEphemeral } from '../../src/binding/claim-copy.ts';
import { decideFate, policyOf } from '../../src/binding/fate.ts';
import { policyFacts } from '../../src/binding/policy-facts.ts';
import { readNote, writeNotes, type PolicyNotes } from '../../src/binding/policy-notes.ts';
import { decidePolicy } from '../../src/binding/policy.ts';
import { table } from './table.ts';

const fate = (facts) => Object.values(decideFate(facts)).join(' ');
const retain = { deletionPolicy: 'Retain' };
const storageClass = (seen, now, unused = false) => ({ classPolicy: { seen, now }, unused });
const noClass = storageClass(null, 'NotFollowed');

describe("what a volume's policy becomes", () => {
  const decide = (facts) => Object.values(decidePolicy(facts)).join(' ');
  const pv = (seen, now, more = {}) => ({ reclaimPolicy: { seen, now, followed: true, volumeEdited: false, ...more } });
  const keptDisk = (...parts: Parameters<typeof storageClass>) => ({ ...retain, ...storageClass(...parts) });
  table(decide, { deletionPolicy: 'Delete', ...pv('Delete', 'Delete'), ...noClass }, [
    ['the PV says Delete as before', {}, 'Delete PolicyDeletes'],
    ['Delete was set on the volume alone', pv('Retain', 'Retain'), 'Delete PolicyDeletes'],
    ['Retain was set on the volume alone', retain, 'Retain PolicyRetains'],
    ['both say Retain', { ...retain, ...pv('Retain', 'Retain') }, 'Retain PolicyRetains'],
    ['the PV was switched to Retain', pv('Delete', 'Retain'), 'Retain ReclaimPolicyRetains'],
    [
      'the same on a volume written by hand',
      pv('Delete', 'Retain', { followed: false }),
      'Retain ReclaimPolicyRetains',
    ],
    ['a PV under Delete went unseen', pv('Delete', 'Unknown'), 'Retain ReclaimPolicyUnknown'],
    ['a PV under Retain went unseen', pv('Retain', 'Unknown'), 'Delete PolicyDeletes'],
    ['the PV was switched to Delete', { ...retain, ...pv('Retain', 'Delete') }, 'Delete ReclaimPolicyDeletes'],
    [
      'the same, and the volume was edited',
      { ...retain, ...pv('Retain', 'Delete', { volumeEdited: true }) },
      'Retain EditOrderUnknown',
    ],
    [
      'the same on a volume that does not follow',
      { ...retain, ...pv('Retain', 'Delete', { followed: false }) },
      'Retain PolicyRetains',
    ],

    ['the class says Delete', storageClass(null, 'Delete'), 'Delete PolicyDeletes'],
    ['the class says Retain', storageClass(null, 'Retain'), 'Retain ClassRetains'],
    ['the class was made anew as Retain', storageClass('Delete', 'Retain'), 'Retain ClassRetains'],
    ['the class came later, as Retain', storageClass('NotFound', 'Retain'), 'Retain ClassRetains'],
    ['Delete was set despite the class', storageClass('Retain', 'Retain'), 'Delete PolicyDeletes'],
    ['the class was never seen', storageClass(null, 'NotFound'), 'Retain ClassNotFound'],
    ['the class has gone since it said Delete', storageClass('Delete', 'NotFound'), 'Delete PolicyDeletes'],
    ['the class is still missing', keptDisk('NotFound', 'NotFound', true), 'Retain PolicyRetains'],
    ['the class came as Delete to an unused disk', keptDisk('NotFound', 'Delete', true), 'Delete ClassDeletes'],
    ['the class came as Delete to a used disk', keptDisk('NotFound', 'Delete'), 'Retain PolicyRetains'],
    ['the class was made anew as Delete', keptDisk('Retain', 'Delete', true), 'Retain PolicyRetains'],
    [
      'the class turned to Retain and the PV to Delete',
      { ...keptDisk('Delete', 'Retain'), ...pv('Retain', 'Delete') },
      'Retain ClassRetains',
    ],
  ]);
});

describe("the fate of a deleted volume's or snapshot's data", () => {
  const usual = {
    poolMs: 60,
    promisedMs: 0,
    published: true,
    forOnePod: false,
    expired: false,
    destructionBegun: false,
  };
  const delay = (more = {}) => ({ delay: { ...usual, ...more } });
  const causes = { evicted: false, crdDeleted: false, recordRetains: false };
  const base = { subject: 'Owner', deletionPolicy: 'Delete', ...causes, ...delay({ poolMs: 0 }) } as const;
  table(fate, base, [
    ['Delete', {}, 'Destroy PolicyDeletes'],
    ['Retain', retain, 'Keep PolicyRetains'],
    ['its claim was evicted', { evicted: true }, 'Keep Evicted'],
    ['its CRD is being deleted', { crdDeleted: true }, 'Keep CrdDeleted'],
    ['the record of its earlier release says Retain', { recordRetains: true }, 'Keep RecordRetains'],
    ['it says Retain, as its record does', { ...retain, recordRetains: true }, 'Keep PolicyRetains'],

    ['the pool has a delay', delay(), 'KeepUntil DeletionDelayed 60'],
    ['a delay changes nothing under Retain', { ...retain, ...delay() }, 'Keep PolicyRetains'],
    ['it never held data', delay({ published: false }), 'Destroy PolicyDeletes'],
    ['its schedule has expired it', delay({ expired: true }), 'Destroy PolicyDeletes'],
    [
      'it has expired, but was promised a delay',
      delay({ expired: true, promisedMs: 9 }),
      'KeepUntil DeletionDelayed 9',
    ],
    ['it is a generic ephemeral volume', delay({ forOnePod: true }), 'Destroy PolicyDeletes'],
    [
      'the delay came after the wipe had begun',
      delay({ destructionBegun: true, promisedMs: 9 }),
      'Destroy PolicyDeletes',
    ],
    [
      'a delay was promised, and the pool has lost its own',
      delay({ poolMs: 0, promisedMs: 9 }),
      'KeepUntil DeletionDelayed 9',
    ],
    ["a promise does not shorten the pool's delay", delay({ promisedMs: 9 }), 'KeepUntil DeletionDelayed 60'],
  ]);

  it('is written as the policy that means the same', () => {
    for (const deletionPolicy of ['Delete', 'Retain'] as const)
      expect(policyOf(decideFate({ ...base, deletionPolicy }))).to.equal(deletionPolicy);
  });
});

describe("the fate of a deleted replica's data", () => {
  const causes = { crdDeleted: false, newerCopyLost: false, recordRetains: false };
  table(fate, { subject: 'Replica', deletionPolicy: 'Delete', ...causes } as const, [
    ['Delete', {}, 'Destroy PolicyDeletes'],
    ['Retain', retain, 'Keep PolicyRetains'],
    ['its CRD is being deleted', { crdDeleted: true }, 'Keep CrdDeleted'],
    ['its volume is lost', { newerCopyLost: true }, 'Keep SourceLost'],
    ['the record of its earlier release says Retain', { recordRetains: true }, 'Keep RecordRetains'],
  ]);
});

describe("the fate of a record's data", () => {
  const purge = (more = {}) => ({ ...retain, purge: { after: 100, now: 100, countedTime: 100, ...more } });
  const causes = { crdDeleted: false, newerCopyLost: false, formerOwnerRetains: false };
  table(fate, { subject: 'Record', deletionPolicy: 'Delete', ...causes, ...noClass, purge: 'NotScheduled' }, [
    ['Delete', {}, 'Destroy PolicyDeletes'],
    ['Retain', retain, 'Keep PolicyRetains'],
    ['its CRD is being deleted', { crdDeleted: true }, 'Keep CrdDeleted'],
    ['it is an older copy, and the newer one is lost', { newerCopyLost: true }, 'Keep TargetLost'],
    ['its class was made anew as Retain', storageClass('Delete', 'Retain'), 'Keep ClassRetains'],
    ['its class was never seen', storageClass(null, 'NotFound'), 'Keep ClassNotFound'],
    ['its former owner now says Retain', { formerOwnerRetains: true }, 'Keep FormerOwnerRetains'],

    ['its time has not come', purge({ now: 99, countedTime: 99 }), 'KeepUntil DeletionDelayed 1'],
    ['its time has come', purge(), 'Destroy DelayOver'],
    ['the clock has jumped forward', purge({ now: 9000, countedTime: 40 }), 'KeepUntil DeletionDelayed 60'],
    ['the clock has jumped back', purge({ now: 40 }), 'KeepUntil DeletionDelayed 60'],
    ['its time cannot be read', purge({ after: NaN }), 'Keep PolicyRetains'],
    ['it is purged by hand', { ...purge({ now: 0 }), deletionPolicy: 'Delete' }, 'Destroy PolicyDeletes'],
    [
      'its time has come, and its former owner says Retain',
      { ...purge(), formerOwnerRetains: true },
      'Keep FormerOwnerRetains',
    ],
  ]);
});

describe("the fate of a move's source", () => {
  table(fate, { subject: 'MoveSource', deletionPolicy: 'Delete', evicted: false, arrived: true, delayMs: 60 }, [
    ['the target has taken up the copy', {}, 'KeepUntil DeletionDelayed 60'],
    ['the target never has', { arrived: false }, 'Keep TargetLost'],
    ['the volume says Retain', retain, 'Keep PolicyRetains'],
    ['its claim was evicted', { evicted: true }, 'Keep Evicted'],
  ]);
});

describe('a discovered volume counts as unused', () => {
  const decide = ({ generation, ...spec }) =>
    policyFacts({ kind: 'LocalVolume', metadata: { uid: 'me', generation }, spec } as never, {
      sameNamePV: undefined,
      classPolicy: 'Delete',
      neverPublished: true,
    }).unused;
  table(decide, { generation: 2, volumeID: 'disks:me' }, [
    ['when only its ID has been filled in', {}, true],
    ['before that', { generation: 1, volumeID: undefined }, true],
    ['not after an edit', { generation: 3 }, false],
    ['not with a claim', { claimRef: { namespace: 'db', name: 'data' } }, false],
    ['not as a restored copy', { volumeID: 'disks:former' }, false],
  ]);
});

describe('the notes about policies', () => {
  const annotations = {
    'localvolume.io/reclaim-policy-seen': 'Retain',
    'localvolume.io/reclaimable': 'true',
    'localvolume.io/retain-confirmed': 'me/3',
    'localvolume.io/unpublished': 'me',
    'localvolume.io/class-policy-seen': 'NotFound',
    'localvolume.io/deletion-delay': '1h30m',
    'localvolume.io/evicted-claim': 'claim 17',
  };
  const notes: PolicyNotes = {
    reclaimPolicySeen: 'Retain',
    reclaimable: true,
    retainConfirmed: 3,
    unpublished: true,
    classPolicySeen: 'NotFound',
    deletionDelay: 5_400_000,
    evictedClaim: { uid: 'claim', resourceVersion: '17' },
  };
  const readAll = (metadata) =>
    Object.fromEntries(Object.keys(notes).map((name) => [name, readNote({ metadata }, name as keyof PolicyNotes)]));

  it('are read and written in the form that is stored', () => {
    expect(readAll({ uid: 'me', annotations })).to.deep.equal(notes);
    expect(writeNotes({ metadata: { uid: 'me' } }, notes)).to.deep.equal(annotations);
  });

  it('are written only where they change', () => {
    const patch = writeNotes({ metadata: { uid: 'me', annotations } }, { ...notes, unpublished: false });
    expect(patch).to.deep.equal({ 'localvolume.io/unpublished': null });
  });

  it('prove nothing about the PV of a restored copy', () => {
    expect(readAll({ uid: 'restored', annotations })).to.include({ retainConfirmed: null, unpublished: false });
  });

  it('promise the longest delay if theirs cannot be read', () => {
    const { deletionDelay } = readAll({ uid: 'me', annotations: { 'localvolume.io/deletion-delay': 'soon' } });
    expect(deletionDelay).to.equal(365 * 86_400_000);
  });
});

describe('a generic ephemeral volume', () => {
  const ownerReferences = [{ kind: 'Pod', name: 'web-0', controller: true }];
  for (const [name, expected] of [
    ['web-0-scratch', true],
    ['data-web-0', false],
    ['web-0-data-web-0', false],
  ])
    it(`is${expected ? '' : ' not'} claim ${name} of pod web-0`, () => {
      expect(isGenericEphemeral({ metadata: { name, ownerReferences } })).to.equal(expected);
    });
});
