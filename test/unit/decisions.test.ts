import { expect } from 'chai';
import { mayDestroy } from '../../src/agent/volume/may-destroy.ts';
import { judgeDestruction } from '../../src/controller/deletion/judge-destruction.ts';
import { mayReclaim } from '../../src/controller/deletion/judge-reclaim.ts';
import { judgeRelease } from '../../src/controller/deletion/judge-release.ts';
import { table } from './table.ts';
import { judgeReadiness } from '../../src/controller/pool/judge-readiness.ts';
import { judgeBinding } from '../../src/controller/publish/judge-binding.ts';
import { judgeHealth, nodePresence } from '../../src/controller/volume/judge-health.ts';

const DESTROY = { action: 'Destroy', reason: 'PolicyDeletes' };
const DELAY = { action: 'KeepUntil', reason: 'DeletionDelayed', delayMs: 60 };
const KEEP = { action: 'Keep', reason: 'PolicyRetains' };

describe("the controller's key to destroying", () => {
  const decide = (facts) => {
    const { status, reason } = judgeDestruction(facts);
    return `${status} ${reason}`;
  };
  table(decide, { fate: DESTROY, poolName: 'default', pool: 'Open' }, [
    ['nothing needs the data', {}, 'True Approved'],
    ['the policy is Retain', { fate: KEEP }, 'False Retained'],
    ['the CRD is being deleted', { fate: { action: 'Keep', reason: 'CrdDeleted' } }, 'False CrdDeleted'],
    ['the deletion is delayed', { fate: DELAY }, 'False DeletionDelayed'],
    ['a claim uses it', { claim: 'db/data' }, 'False ClaimExists'],
    ['the pool holds deletion', { pool: 'Holding' }, 'False DeletionHeld'],
    ['the pool is missing', { pool: 'Missing' }, 'False PoolNotFound'],
    ['another volume names the ID', { otherOwner: 'LocalVolume twin' }, 'False VolumeIDInUse'],
    ['a newer copy is lost', { newerCopy: { status: 'False', reason: 'NewerCopyLost' } }, 'False NewerCopyLost'],
    [
      'a newer copy may be',
      { newerCopy: { status: 'Unknown', reason: 'NewerCopyUnproven' } },
      'False NewerCopyUnproven',
    ],
    ['a newer copy is whole', { newerCopy: { status: 'True', reason: 'NewerCopyWhole' } }, 'True Approved'],
    ['the PV remains', { persistentVolume: 'db' }, 'False PersistentVolumeRemains'],
    // That reason makes the controller remove the PV, so it must come last.
    ['the PV remains, with a claim', { persistentVolume: 'db', claim: 'db/data' }, 'False ClaimExists'],
    ['the PV remains, under a hold', { persistentVolume: 'db', pool: 'Holding' }, 'False DeletionHeld'],
    ['the PV remains, with a twin', { persistentVolume: 'db', otherOwner: 'twin' }, 'False VolumeIDInUse'],
  ]);
});

describe("the agent's key to destroying", () => {
  const live = ({ uid = 'me', policy = 'Delete', status = 'True', observedGeneration = 3 } = {}) => ({
    metadata: { uid, generation: 3, deletionTimestamp: 'then' },
    spec: { deletionPolicy: policy },
    status: { conditions: [{ type: 'DeletionApproved', status, observedGeneration }] },
  });
  const pool = { spec: { holdDeletion: false } };
  const owners = { expectedOwnerUID: 'me', taggedOwnerUID: 'me' };
  table(
    mayDestroy,
    { uid: 'me', isRecord: false, live: live(), pool, ...owners, namedElsewhere: false, held: false, temporary: false },
    [
      ['approved, ours and closed', {}, true],
      ['the volume is not deleted', { live: { ...live(), metadata: { uid: 'me', generation: 3 } } }, false],
      ['an approved record', { isRecord: true, live: { ...live(), metadata: { uid: 'me', generation: 3 } } }, true],
      ['the record is being deleted', { isRecord: true }, false],
      ['the object is gone', { live: undefined }, false],
      ['a new object of that name has taken its place', { live: live({ uid: 'other' }) }, false],
      ['the policy is now Retain', { live: live({ policy: 'Retain' }) }, false],
      ['the approval was withdrawn', { live: live({ status: 'False' }) }, false],
      ['the approval is for an earlier generation', { live: live({ observedGeneration: 2 }) }, false],
      ['there is no approval', { live: { ...live(), status: undefined } }, false],
      ['the pool holds deletion', { pool: { spec: { holdDeletion: true } } }, false],
      ["a hold spares no backup's snapshot", { pool: { spec: { holdDeletion: true } }, temporary: true }, true],
      ['the pool is missing', { pool: undefined }, false],
      ['the tags name another owner', { taggedOwnerUID: 'other' }, false],
      ['its record says Retain', { recordRetains: true }, false],
      ['the record names no owner', { expectedOwnerUID: undefined }, false],
      ['another object names the storage', { namedElsewhere: true }, false],
      ['something has it open', { held: true }, false],
    ],
  );
});

describe('releasing a finalizer', () => {
  const decide = (facts) => {
    const verdict = judgeRelease(facts);
    if (verdict.action === 'Wait') return ['Wait', verdict.finding.reason, verdict.until];
    return verdict.action === 'Release' ? [verdict.swept ? 'Sweep' : 'Release', verdict.record] : [verdict.action];
  };
  const times = { now: 1000, graceMs: 300, deletedAt: 0, lastHeartbeat: 999 };
  const base = {
    ...times,
    fate: DESTROY,
    madeByOperator: false,
    mayOwnStorage: true,
    agentFoundNothing: false,
    nodeName: 'a',
    agentAlive: true,
  };
  const removed = { agentAlive: false, nodeMissingSince: 700, lastHeartbeat: 600 };
  const untouched = { mayOwnStorage: false, agentAlive: false };
  table(decide, base, [
    ['a live agent finishes it', {}, ['Destroy']],
    ['the agent has finished', { agentFoundNothing: true, mayOwnStorage: false }, ['Release', undefined]],
    [
      'the Node exists and its agent is down',
      { agentAlive: false, lastHeartbeat: 0 },
      ['Wait', 'AgentSilent', undefined],
    ],
    ['the Node has been absent for the grace', removed, ['Sweep', 'NodeRemoved']],
    ['its agent was never heard of', { ...removed, lastHeartbeat: undefined }, ['Sweep', 'NodeRemoved']],
    ['the Node has been absent for less', { ...removed, nodeMissingSince: 701 }, ['Wait', 'NodeRemoved', 1001]],
    ['a heartbeat came within the grace', { ...removed, lastHeartbeat: 800 }, ['Wait', 'NodeRemoved', 1100]],
    ['the Node is absent but its agent lives', { nodeMissingSince: 0 }, ['Destroy']],
    ['the disk has been away for the grace', { storageAwaySince: 700 }, ['Sweep', 'StorageMissing']],
    ['the disk has been away for less', { storageAwaySince: 701 }, ['Wait', 'StorageMissing', 1001]],
    [
      'the agent that said so has since died',
      { storageAwaySince: 0, agentAlive: false },
      ['Wait', 'AgentSilent', undefined],
    ],
    ['never taken up, and no answer for the grace', { ...untouched, deletedAt: 700 }, ['Sweep', undefined]],
    ['never taken up, and no answer yet', { ...untouched, deletedAt: 701 }, ['Wait', 'WaitingForAgent', 1001]],
    [
      'made by the operator and never taken up',
      { ...untouched, madeByOperator: true, deletedAt: 999 },
      ['Release', undefined],
    ],
    ['made by the operator and taken up', { madeByOperator: true }, ['Destroy']],
    ['a claim holds up a sweep', { ...removed, claim: 'db/data' }, ['Wait', 'ClaimExists', undefined]],
    [
      'a claim holds up a volume that is Lost',
      { agentFoundNothing: true, claim: 'db/data' },
      ['Wait', 'ClaimExists', undefined],
    ],
    [
      'Retain waits for no claim or agent',
      { fate: KEEP, claim: 'db/data', agentAlive: false },
      ['Release', 'Retained'],
    ],
    ['a delay needs no agent', { fate: DELAY, agentAlive: false }, ['Release', 'Deleted']],
    ['a delay on a removed node', { fate: DELAY, ...removed }, ['Release', 'Deleted']],
    ['a delay waits for the claim', { fate: DELAY, claim: 'db/data' }, ['Wait', 'ClaimExists', undefined]],
    ['a delay with no storage', { fate: DELAY, ...untouched, deletedAt: 700 }, ['Sweep', undefined]],
    ['Retain on a removed node', { fate: KEEP, nodeMissingSince: 999 }, ['Release', 'NodeRemoved']],
    ['Retain with the disk away', { fate: KEEP, storageAwaySince: 999 }, ['Release', 'StorageMissing']],
    ['Retain with no storage', { fate: KEEP, ...untouched }, ['Release', undefined]],
  ]);

  it('announces a record only where one will be written', () => {
    const announces = (facts) => JSON.stringify(judgeRelease({ ...base, ...facts })).includes('LeakedVolume');
    expect([announces({ storageAwaySince: 999 }), announces({ ...untouched, deletedAt: 999 })]).to.deep.equal([
      true,
      false,
    ]);
  });
});

describe('reclaiming a released PV', () => {
  const pv = { reclaimPolicy: 'Delete', persistentVolumePhase: 'Released', claimRefUID: 'claim' };
  table(mayReclaim, { ...pv, knownClaimUIDs: ['claim'], claimed: false, poolOpen: true }, [
    ['its own claim was deleted', {}, true],
    ['the policy is Retain', { reclaimPolicy: 'Retain' }, false],
    ['it is not released', { persistentVolumePhase: 'Bound' }, false],
    ['a restored volume never knew the claim', { knownClaimUIDs: [] }, false],
    ['it knew another claim', { knownClaimUIDs: ['other'] }, false],
    ['the claimRef has no UID', { claimRefUID: undefined }, false],
    ['a claim still names it', { claimed: true }, false],
    ['the pool holds deletion', { poolOpen: false }, false],
  ]);
});

describe('who may use a volume', () => {
  const reserved = { namespace: 'db', name: 'one' };
  const one = { ...reserved, uid: 'u1' };
  const two = { namespace: 'db', name: 'two' };
  table(judgeBinding, { wanted: one, actual: one, published: { claimRef: one }, bound: false }, [
    ['released, and nothing edited', {}, 'Keep'],
    ['unclaimed', { wanted: undefined, actual: undefined, published: {} }, 'Keep'],
    ['the first binding', { wanted: undefined, published: {}, bound: true }, 'CopyToVolume'],
    ['bound and released while the controller was down', { wanted: undefined, published: {} }, 'CopyToVolume'],
    [
      'the reserved claim has bound',
      { wanted: reserved, published: { claimRef: reserved }, bound: true },
      'CopyToVolume',
    ],
    ['the UID was removed', { wanted: reserved }, 'CopyToPV'],
    ['another claim was named', { wanted: two }, 'CopyToPV'],
    ['the claimRef was removed', { wanted: undefined }, 'CopyToPV'],
    ['another claim was named while bound', { wanted: two, bound: true }, 'Blocked'],
    ['the UID was removed while bound', { wanted: reserved, bound: true }, 'Blocked'],
    [
      'an old UID was removed after a restore',
      { wanted: reserved, actual: { ...one, uid: 'u2' }, bound: true },
      'CopyToVolume',
    ],
    ['the claimRef was removed while bound', { wanted: undefined, bound: true }, 'CopyToVolume'],
    ["the PV's claimRef was cleared", { actual: undefined }, 'CopyToPV'],
    ['a backup tool restored the PV without the UID', { actual: reserved }, 'Keep'],
    ['another claim was named with its UID while bound', { wanted: { ...two, uid: 'u2' }, bound: true }, 'Blocked'],
    ['another UID was named while bound', { wanted: { ...one, uid: 'u2' }, bound: true }, 'Keep'],
    ['reserved, and not bound yet', { wanted: reserved, actual: reserved, published: { claimRef: reserved } }, 'Keep'],
    [
      'reserved, then another claim was named',
      { wanted: two, actual: reserved, published: { claimRef: reserved } },
      'CopyToPV',
    ],
    [
      'the PV was edited, and another claim has bound it',
      { wanted: reserved, actual: { ...two, uid: 'u2' }, published: { claimRef: reserved }, bound: true },
      'CopyToVolume',
    ],
    ['a populator has moved the PV to the real claim', { actual: { ...two, uid: 'u2' }, bound: true }, 'CopyToVolume'],
    ['the PV names another claim, which has not bound it', { actual: { ...two, uid: 'u2' } }, 'Keep'],
    ['the PV was handed to a new claim of that name', { actual: { ...one, uid: 'u2' }, bound: true }, 'CopyToVolume'],
    [
      'reserved, and the PV names another claim that is gone',
      { wanted: reserved, actual: { ...two, uid: 'u2' }, published: { claimRef: reserved } },
      'Keep',
    ],
    ['bound, and nothing edited', { bound: true }, 'Keep'],
    [
      'a restored object knows a former UID',
      { actual: { ...one, uid: 'u2' }, published: undefined, bound: true },
      'Keep',
    ],
    ['a new object names no claim', { wanted: undefined, published: undefined }, 'CopyToVolume'],
    ['a new object names the same claim', { wanted: reserved, published: undefined }, 'CopyToVolume'],
    ['a new object names another claim', { wanted: two, published: undefined }, 'CopyToPV'],
  ]);
});

describe("a pool's readiness", () => {
  const decide = (facts) => {
    const { status, reason } = judgeReadiness(facts);
    return `${status} ${reason}`;
  };
  const node = (health, largestVolume) => ({ nodeName: 'a', report: { health, largestVolume } });
  table(decide, { working: [], hasVolumes: false }, [
    ['no node yet', {}, 'True NoNodes'],
    ['its only node lacks the storage', { refusal: 'No such group.' }, 'False NoNodes'],
    ['the nodes of its volumes are gone', { hasVolumes: true }, 'False NoNodes'],
    ['a healthy node that is full', { working: [node('Healthy', '0')] }, 'True Available'],
    ['its only node is degraded', { working: [node('Degraded', '0')] }, 'False Degraded'],
    ['degraded, and still making volumes', { working: [node('Degraded', '1Gi')] }, 'True Degraded'],
    ['one of two is degraded', { working: [node('Degraded', '0'), node('Healthy', '0')] }, 'True Degraded'],
    ['one node lacks the shared filesystem', { working: [node('Healthy', '1Gi')], lacking: ['b'] }, 'True Degraded'],
  ]);

  it('names the first ten nodes that lack a shared filesystem', () => {
    const { message } = judgeReadiness({ working: [], hasVolumes: true, lacking: [...'abcdefghijkl'] });
    expect(message).to.contain('on node a, b, c, d, e, f, g, h, i, j and 2 more.');
  });
});

describe('the phase and the Ready condition', () => {
  const decide = (facts) => {
    const { phase, ready } = judgeHealth(facts);
    return `${phase} ${ready.status} ${ready.reason}`;
  };
  const agentSays = (status, reason) => ({ storageReady: { status, reason, message: '' } });
  const base = {
    nodeName: 'a',
    node: 'Present',
    agentAlive: true,
    hasStorage: true,
    ...agentSays('True', 'Available'),
  };
  table(decide, base, [
    ['all is well', {}, 'Ready True Available'],
    ['new', { hasStorage: false, storageReady: undefined }, 'Pending False WaitingForAgent'],
    ['new, with no group', { hasStorage: false, ...agentSays('False', 'PoolMissing') }, 'Pending False PoolMissing'],
    ['new, on no node', { hasStorage: false, node: 'Absent' }, 'Pending False NodeNotFound'],
    ['no PV yet', { obstacle: { status: 'False', reason: 'Publishing' } }, 'Pending False Publishing'],
    ['the Node is gone', { node: 'Absent' }, 'Orphaned False NodeRemoved'],
    ['the node is silent', { node: 'Silent' }, 'Ready Unknown NodeNotReady'],
    ['the agent is silent', { agentAlive: false }, 'Ready Unknown AgentSilent'],
    ['the LV is gone', agentSays('False', 'VolumeMissing'), 'Lost False VolumeMissing'],
    ['the LV maps to a dead device', agentSays('False', 'StaleMapping'), 'Lost False StaleMapping'],
    ['its pod has the dead filesystem', agentSays('False', 'RestartNeeded'), 'Lost False RestartNeeded'],
    ['the disk is another', agentSays('False', 'PoolReplaced'), 'Lost False PoolReplaced'],
    [
      'unknown is not Lost',
      { previousPhase: 'Ready', ...agentSays('Unknown', 'InventoryFailed') },
      'Ready Unknown InventoryFailed',
    ],
    [
      'the Node is back, and its disks are unknown',
      { previousPhase: 'Orphaned', ...agentSays('Unknown', 'InventoryFailed') },
      'Pending Unknown InventoryFailed',
    ],
    ['the storage is there, and not usable', agentSays('False', 'FormatFailed'), 'Pending False FormatFailed'],
  ]);

  it('come with a condition that says whether the Node exists', () => {
    expect([true, false].map((present) => nodePresence('a', present).status)).to.deep.equal(['True', 'False']);
  });
});
