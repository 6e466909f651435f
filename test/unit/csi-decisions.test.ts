import { expect } from 'chai';
import { isWrongSource, whyNotTake } from '../../src/agent/snapshot/may-take.ts';
import { fingerprintOf, matchesFingerprint } from '../../src/api/key-fingerprint.ts';
import { readLimits } from '../../src/api/publishing.ts';
import { volumeAttributes } from '../../src/api/volume-attributes.ts';
import { contentFacts, judgeContent } from '../../src/controller/csi/judge-content.ts';
import { formatLimits, podOfTarget } from '../../src/csi/io-max.ts';
import { whyUnusable } from '../../src/csi/may-mount.ts';
import { selinuxLabel } from '../../src/csi/mount-point.ts';
import type { Json } from '../lab/api.ts';

describe("a VolumeSnapshotContent's wish for its data", () => {
  const rows = [
    [false, 'Delete', true, true, 'Serve'],
    [false, 'Delete', false, false, 'Serve'],
    [true, 'Delete', false, true, 'Serve'],
    [true, 'Delete', false, false, 'Keep'],
    [true, 'Retain', true, true, 'Keep'],
    [true, 'Delete', true, true, 'Destroy'],
  ] as const;
  for (const [deleting, deletionPolicy, snapshotDeleted, bound, verdict] of rows) {
    it(`is ${verdict} with ${JSON.stringify({ deleting, deletionPolicy, snapshotDeleted, bound })}`, () => {
      const annotations = snapshotDeleted
        ? { 'snapshot.storage.kubernetes.io/volumesnapshot-being-deleted': 'yes' }
        : {};
      const content: Json = {
        metadata: { annotations, deletionTimestamp: deleting ? '2026-01-01T00:00:00Z' : undefined },
        spec: { deletionPolicy, volumeSnapshotRef: { uid: bound ? 'uid' : undefined } },
      };
      expect(judgeContent(contentFacts(content))).to.equal(verdict);
    });
  }
});

describe('the storage that the node plugin gives a pod', () => {
  const ready: Json = { owner: {}, state: 'ready' };
  it('is ready', () => expect(whyUnusable(ready)).to.equal(undefined));
  it('may be stale, since it is refreshed first', () =>
    expect(whyUnusable({ ...ready, fault: { kind: 'Stale' } })).to.equal(undefined));
  const obstacles = [
    { owner: { kind: 'LocalSnapshot' } },
    ...[{ state: 'preparing' }, { state: 'destroying' }, { fence: { raised: false } }, { incoming: true }],
    ...['Away', 'Unexamined', 'Gone', 'Suspended'].map((kind) => ({ fault: { kind, message: 'The cause.' } })),
    { fault: { kind: 'Stale', suspension: 'It is suspended.' } },
  ];
  for (const obstacle of obstacles)
    it(`never has ${JSON.stringify(obstacle)}`, () => expect(whyUnusable({ ...ready, ...obstacle })).to.be.a('string'));
});

describe("what the node plugin reads from the kubelet's requests", () => {
  it("finds the pod in a filesystem's and a device's path, under any root", () => {
    const paths = [
      'pods/a-1/volumes/kubernetes.io~csi/db/mount',
      'plugins/kubernetes.io/csi/volumeDevices/publish/db/a-1',
      'pods/a-1/other',
    ];
    expect(paths.map((path) => podOfTarget(`/var/lib/k0s/kubelet/${path}`))).to.eql(['a-1', 'a-1', undefined]);
  });

  it('finds an SELinux label whose categories have a comma', () => {
    const label = 'system_u:object_r:container_file_t:s0:c1,c2';
    expect([['noatime', `context="${label}"`], ['noatime']].map(selinuxLabel)).to.eql([label, undefined]);
  });

  it("reads a PersistentVolume's attributes beside those that others add", () => {
    const stored = { poolKind: 'lvm', location: 'data', mkfsOptions: '["-m","0"]', ioLimits: '{"readIOPS":5}' };
    expect(volumeAttributes.parse({ ...stored, 'csi.storage.k8s.io/pod.name': 'db' })).to.eql({
      ...{ poolKind: 'lvm', location: 'data' },
      ...{ mkfsOptions: ['-m', '0'], ioLimits: { readIOPS: 5 } },
    });
  });

  it("turns a class's limits into the kernel's", () => {
    const limits: Json = readLimits({ readIOPS: ' 2k ', writeBytesPerSecond: '1.5Mi' });
    expect(formatLimits(limits)).to.equal('rbps=max wbps=1572864 riops=2000 wiops=max');
  });
});

describe('whether a snapshot that has waited may still be taken', () => {
  const source = ({ volumeID = 'pool:data', wanted = 'claim', bound = 'claim', reason = 'Available' } = {}): Json => ({
    spec: { volumeID, claimRef: { uid: wanted } },
    status: { boundClaim: { uid: bound }, conditions: [{ type: 'Ready', reason }] },
  });
  const requested = { status: { request: { claimUID: 'claim' } } };
  const rows: [string, Json, Json, RegExp?][] = [
    ['its claim has the volume', requested, source()],
    ['the volume is promised to the next claim', requested, source({ wanted: 'next', reason: 'RebindWaiting' })],
    ['an earlier release pinned it', { status: {} }, source()],
    ['the volume is gone', requested, undefined, /moved or deleted/],
    ['the volume has moved', requested, source({ volumeID: 'pool:copy' }), /moved or deleted/],
    ['the volume is reserved for another claim', requested, source({ wanted: 'next' }), /another claim/],
    ['the volume is bound to another claim', requested, source({ bound: 'next' }), /another claim/],
  ];
  for (const [title, snapshot, volume, objection] of rows) {
    it(`${objection ? 'no' : 'yes'}, if ${title}`, () => {
      expect(whyNotTake({ snapshot, sourceID: 'pool:data', source: volume }) ?? '').to.match(objection ?? /^$/);
    });
  }
});

describe("whether a clone's source is another tenant's", () => {
  const volumeIn = (namespace: string, annotations = {}): Json => ({
    kind: 'LocalVolume',
    metadata: { annotations },
    spec: { claimRef: { namespace } },
  });
  const clone = volumeIn('shop', { 'localvolume.io/provisioned-for': 'claim' });
  const snapshotOf = (volumeID) => ({ kind: 'LocalSnapshot', status: { volumeID } });
  const replica = { kind: 'LocalReplica', metadata: {}, spec: { source: { volumeID: 'pool:asked' } } };
  const rows: [string, Json, Json, boolean][] = [
    ['it has gone to another namespace', volumeIn('next'), clone, true],
    ['it is in the same namespace', volumeIn('shop'), clone, false],
    ['an administrator wrote the clone', volumeIn('next'), volumeIn('shop'), false],
    ['it is a snapshot', { kind: 'LocalSnapshot', metadata: { namespace: 'shop' }, spec: {} }, clone, false],
    ["it is a restore's snapshot", snapshotOf('pool:asked'), replica, false],
    ['that has been taken anew', snapshotOf('pool:later'), replica, true],
  ];
  for (const [title, source, copy, verdict] of rows)
    it(`${verdict ? 'yes' : 'no'}, if ${title}`, () => expect(isWrongSource(source, copy)).to.equal(verdict));
});

describe("a key's fingerprint", () => {
  it('is the one that clusters have stored, and matches only its passphrase', async () => {
    const stored = 'salt:4c9d3d1f';
    expect(await fingerprintOf('sesame', 'salt')).to.equal(stored);
    const matches = await Promise.all(['sesame\r\n', 'Sesame'].map((each) => matchesFingerprint(each, stored)));
    expect(matches).to.eql([true, false]);
  });
});
