import { expect } from 'chai';
import { offerBackups } from '../../src/cli/abandon/from-backup.ts';
import { diagnose } from '../../src/cli/explain/diagnose.ts';
import { diagnoseClaim } from '../../src/cli/explain/tenant.ts';
import { shellLine } from '../../src/cli/shared/text.ts';
import type { Json } from '../lab/api.ts';

const HOSTNAME = 'kubernetes.io/hostname';
const CREATED = '2030-01-01T00:00:00Z';
const meta = (name, more = {}) => ({ name, uid: `${name}-uid`, creationTimestamp: CREATED, ...more });
const node = (name) => ({
  metadata: meta(name, { labels: { [HOSTNAME]: name } }),
  spec: {},
  status: { conditions: [{ type: 'Ready', status: 'True' }] },
});

/** A running pod on a working volume. */
function healthy(): Json {
  const claimRef = { namespace: 'db', name: 'data', uid: 'data-uid' };
  const spec = {
    ...{ nodeName: 'a', poolName: 'default', size: '1Gi', volumeID: 'vg:key', claimRef, storageClassName: 'local' },
    ...{ volumeMode: 'Filesystem', accessModes: ['ReadWriteOnce'], deletionPolicy: 'Delete' },
  };
  const claim = {
    metadata: meta('data', { namespace: 'db' }),
    spec: {
      volumeName: 'vol',
      storageClassName: 'local',
      accessModes: ['ReadWriteOnce'],
      resources: { requests: { storage: '1Gi' } },
    },
    status: { phase: 'Bound' },
  };
  return {
    pods: [{ metadata: meta('db-0', { namespace: 'db' }), spec: { nodeName: 'a' }, status: { phase: 'Running' } }],
    claimName: { namespace: 'db', name: 'data' },
    claim,
    boundClaim: claim,
    storageClass: { metadata: meta('local'), provisioner: 'localvolume.io', volumeBindingMode: 'WaitForFirstConsumer' },
    volumeName: 'vol',
    pv: {
      metadata: meta('vol', {
        annotations: {
          'localvolume.io/volume': JSON.stringify({ version: 1, uid: 'vol-uid', followsPolicy: true, spec }),
        },
      }),
      spec: {
        claimRef: { ...claimRef },
        persistentVolumeReclaimPolicy: 'Retain',
        nodeAffinity: {
          required: { nodeSelectorTerms: [{ matchExpressions: [{ key: HOSTNAME, operator: 'In', values: ['a'] }] }] },
        },
      },
      status: { phase: 'Bound' },
    },
    volume: {
      kind: 'LocalVolume',
      metadata: meta('vol', { finalizers: ['localvolume.io/cleanup'] }),
      spec,
      status: {
        phase: 'Ready',
        capacity: '1Gi',
        conditions: ['Ready', 'StorageReady'].map((type) => ({ type, status: 'True', reason: 'Available' })),
      },
    },
    warnings: {},
    nodes: [node('a'), node('b')],
    localNodes: [
      { metadata: meta('a'), status: { pools: [{ name: 'default', health: 'Healthy', largestVolume: '2Gi' }] } },
    ],
    pools: [{ metadata: meta('default'), spec: { lvm: { volumeGroup: 'data' } } }],
    leaks: [],
    moves: [],
    replicas: [],
    operator: {
      now: Date.parse(CREATED) + 60_000,
      namespace: 'system',
      controller: 'Alive',
      liveAgents: new Set(['a']),
    },
    agentPod: 'agent-x',
  };
}

const set = (path, value) => (facts) => {
  const keys = path.split('.');
  keys.slice(0, -1).reduce((object, key) => object[key], facts)[keys.at(-1)] = value;
};
const without =
  (...keys) =>
  (facts) =>
    keys.forEach((key) => delete facts[key]);
const says =
  (type, status, reason) =>
  ({ volume }) => {
    const others = volume.status.conditions.filter((condition) => condition.type !== type);
    volume.status.conditions = [...others, { type, status, reason, message: `${reason}.` }];
  };
const storage = (reason) => says('StorageReady', 'False', reason);
const unscheduled = [set('pods.0.spec.nodeName', undefined), set('pods.0.status.phase', 'Pending')];
const starting = set('pods.0.status.phase', 'Pending');
const unbound = [
  set('claim.spec.volumeName', undefined),
  set('claim.status.phase', 'Pending'),
  without('boundClaim'),
  unscheduled,
];
const unprovisioned = [unbound, without('volumeName', 'volume', 'pv')];
const unclaimed = [without('claimName', 'claim', 'boundClaim'), set('pods', [])];
const unmade = [
  unclaimed,
  without('pv'),
  set('volume.spec.volumeID', undefined),
  set('volume.status.phase', 'Pending'),
];
const deleted = set('volume.metadata.deletionTimestamp', CREATED);
const silentAgent = set('operator.liveAgents', new Set());
const nodeGone = [(facts) => facts.nodes.shift(), silentAgent];
const notReady = set('nodes.0.status.conditions.0.status', 'Unknown');
const noController = set('operator.controller', 'Silent');
const kept = set('leaks', [
  {
    metadata: meta('a-123'),
    spec: {
      nodeName: 'a',
      poolName: 'default',
      deletionPolicy: 'Retain',
      formerOwner: { name: 'vol' },
      formerClaim: { namespace: 'db', name: 'data' },
    },
  },
]);

const RETAIN = `patch localvolume vol --type merge -p '{"spec":{"deletionPolicy":"Retain"}}'`;
const REBIND = 'localvolume rebind vol pvc/data -n db';
const ABANDON = 'localvolume abandon pvc/data -n db';
const DELETE_CLAIM = 'delete pvc data -n db --wait=false';
const DELETE_POD = 'delete pod db-0 -n db';
const DOCTOR = 'localvolume doctor';
const CONTROLLER = ['get pods', 'logs'].map(
  (verb) => `${verb} -n system -l app.kubernetes.io/name=localvolume,app.kubernetes.io/component=controller`,
);
const resize = (size) => `patch localvolume vol --type merge -p '{"spec":{"size":"${size}"}}'`;

/** The situation, how it differs from a healthy one, the first broken link with its reason, and every command shown. */
const faults: [string, Json[], string, string[]][] = [
  ['a pod pinned to another node', [starting, set('pods.0.spec.nodeName', 'b')], 'Pod PodOnOtherNode', []],
  [
    'a pod that selects other nodes',
    [unscheduled, set('pods.0.spec.nodeSelector', { [HOSTNAME]: 'b' })],
    'Pod PodSelectsOtherNodes',
    [],
  ],
  [
    'a failed mount with no other cause',
    [starting, set('warnings', { 'db-0-uid': 'bad option' })],
    'Pod MountFailed',
    ['describe pod db-0 -n db'],
  ],
  [
    'a failed mount of a missing disk',
    [starting, set('warnings', { 'db-0-uid': 'no path' }), storage('PoolMissing')],
    'Storage PoolMissing',
    [
      DOCTOR,
      RETAIN,
      DELETE_CLAIM,
      DELETE_POD,
      `wait pv/vol '--for=jsonpath={.status.phase}=Released'`,
      'delete localvolume vol',
    ],
  ],
  ['a pod without its claim', [unprovisioned, without('claim')], 'Claim ClaimNotFound', []],
  [
    'a missing claim with a volume',
    [unbound, without('claim')],
    'Claim ClaimNotFound',
    ['localvolume rebind vol --create-claim'],
  ],
  [
    'a missing claim with a record',
    [unprovisioned, without('claim'), kept],
    'Claim ClaimNotFound',
    ['localvolume leaks recover a-123 --create-claim'],
  ],
  [
    'a deleted claim that a pod holds',
    [set('claim.metadata.deletionTimestamp', CREATED)],
    'Claim ClaimTerminating',
    [DELETE_POD],
  ],
  [
    'a deleted claim on a dead node',
    [set('claim.metadata.deletionTimestamp', CREATED), nodeGone],
    'Node NodeRemoved',
    [ABANDON],
  ],
  [
    'a claim larger than its volume',
    [unbound, set('claim.spec.resources.requests.storage', '2Gi')],
    'Claim ClaimMismatch',
    [],
  ],
  ['a Block claim on a filesystem', [unbound, set('claim.spec.volumeMode', 'Block')], 'Claim ClaimMismatch', []],
  [
    'a class that does not exist',
    [unprovisioned, without('storageClass')],
    'Claim NoVolume',
    ['get storageclasses,localvolumes'],
  ],
  [
    'a class with a misspelt parameter',
    [unprovisioned, set('storageClass.parameters', { pool: 'x' })],
    'Claim Unsupported',
    [],
  ],
  ['a class without its pool', [unprovisioned, set('pools', [])], 'Claim PoolNotFound', ['get localpools']],
  [
    'a claim that no node has room for',
    [unprovisioned, kept, set('claim.spec.resources.requests.storage', '3Gi')],
    'Claim NoRoom',
    ['localvolume leaks --pool default', 'localvolume status'],
  ],
  ['a claim with no live agent', [unprovisioned, silentAgent], 'Claim NoNodes', [DOCTOR]],
  ['a claim with no controller', [unprovisioned, noController], 'Claim ControllerSilent', CONTROLLER],
  [
    'a claimRef without a namespace',
    [without('boundClaim'), set('pv.spec.claimRef.namespace', undefined)],
    'PersistentVolume ClaimRefBroken',
    [REBIND],
  ],
  [
    'a claimRef with another name',
    [without('boundClaim'), set('pv.spec.claimRef.name', 'old')],
    'PersistentVolume ClaimRefBroken',
    [REBIND],
  ],
  [
    'a bound claim with no claimRef',
    [without('boundClaim'), set('pv.spec.claimRef', undefined)],
    'PersistentVolume ClaimRefBroken',
    [REBIND],
  ],
  ['a claim created anew', [unbound, set('claim.metadata.uid', 'new')], 'PersistentVolume ClaimReplaced', [REBIND]],
  [
    "another claim's volume",
    [unbound, set('boundClaim', { metadata: meta('rival') })],
    'PersistentVolume VolumeTaken',
    [],
  ],
  [
    'affinity that matches no node',
    [unscheduled, set('nodes.0.metadata.labels', {})],
    'PersistentVolume AffinityMismatch',
    [`label node a ${HOSTNAME}=a --overwrite`],
  ],
  [
    'affinity that matches the wrong node',
    [set('nodes.0.metadata.labels', {}), set('nodes.1.metadata.labels', { [HOSTNAME]: 'a' })],
    'PersistentVolume AffinityMismatch',
    [],
  ],
  [
    'a volume that is only a record',
    [unclaimed, without('volume', 'pv'), kept],
    'LocalVolume VolumeNotFound',
    ['localvolume leaks recover a-123'],
  ],
  ['a PV whose volume is not rebuilt', [without('volume')], 'LocalVolume ControllerSilent', CONTROLLER],
  [
    'a volume that nobody reports on',
    [unmade, set('volume.status', undefined), set('operator.controller', 'Unknown')],
    'LocalVolume ControllerSilent',
    CONTROLLER,
  ],
  [
    'a foreign PV in the way',
    [says('Ready', 'False', 'PersistentVolumeConflict')],
    'LocalVolume PersistentVolumeConflict',
    [],
  ],
  ['a deletion held by a claim', [deleted], 'LocalVolume ClaimExists', [RETAIN, DELETE_CLAIM, DELETE_POD]],
  [
    'a deletion held by its pool',
    [deleted, unclaimed, set('pools.0.spec.holdDeletion', true)],
    'LocalVolume DeletionHeld',
    [RETAIN, `patch localpool default --type merge -p '{"spec":{"holdDeletion":false}}'`],
  ],
  [
    "a deletion held by another's finalizer",
    [deleted, unclaimed, set('volume.metadata.finalizers', ['backup'])],
    'LocalVolume ForeignFinalizer',
    [],
  ],
  ['a removed node', [nodeGone, unscheduled], 'Node NodeRemoved', [ABANDON]],
  ['a removed node and no claim', [nodeGone, unclaimed], 'Node NodeRemoved', ['localvolume abandon vol']],
  ['a deletion on a removed node', [nodeGone, unclaimed, deleted], 'Node NodeRemoved', [RETAIN]],
  ['a removed Node whose machine is up', [(facts) => facts.nodes.shift()], 'Node NodeUnregistered', []],
  ['a misspelt node', [unmade, nodeGone], 'Node NodeNotFound', ['get nodes']],
  ['a tripped brake', [nodeGone, says('Ready', 'False', 'BrakeTripped')], 'Node BrakeTripped', [ABANDON]],
  ['a dead node', [notReady, silentAgent], 'Node NodeNotReady', ['describe node a', ABANDON]],
  ['a dead kubelet beside a live agent', [notReady], 'Node NodeNotReady', ['describe node a']],
  [
    'a silent agent, whatever it last said',
    [silentAgent, storage('PoolMissing')],
    'Node AgentSilent',
    ['logs agent-x -n system --tail=50', 'delete pod agent-x -n system'],
  ],
  [
    'a node with no agent pod',
    [silentAgent, without('agentPod')],
    'Node AgentSilent',
    ['describe daemonset localvolume-agent -n system'],
  ],
  [
    'a node that is being drained',
    [
      unscheduled,
      set('nodes.0.spec.unschedulable', true),
      set('nodes.0.metadata.annotations', { 'localvolume.io/evacuate': 'true' }),
    ],
    'Node NodeCordoned',
    ['localvolume drain a --cancel'],
  ],
  ['a cordoned node', [unscheduled, set('nodes.0.spec.unschedulable', true)], 'Node NodeCordoned', ['uncordon a']],
  [
    'no room',
    [unmade, storage('NoRoom'), kept],
    'Storage NoRoom',
    [resize('2Gi'), 'localvolume leaks --pool default --node a'],
  ],
  ['no room to grow', [says('StorageReady', 'True', 'GrowthFailed')], 'Storage GrowthFailed', [resize('1Gi')]],
  [
    'a node outside the pool',
    [unmade, storage('NodeNotSelected'), set('pools.0.spec.nodeSelector', { matchLabels: { disk: 'ssd' } })],
    'Storage NodeNotSelected',
    ['label node a disk=ssd --overwrite'],
  ],
  [
    'kept data of the same name',
    [unmade, storage('PreviousDataFound'), kept],
    'Storage PreviousDataFound',
    ['localvolume leaks recover a-123', 'localvolume leaks purge a-123'],
  ],
  ['a deletion of open storage', [deleted, unclaimed, says('InUse', 'True', 'Open')], 'Storage InUse', [RETAIN]],
  [
    'a filesystem that cannot grow',
    [set('claim.status.conditions', [{ type: 'NodeResizeError', status: 'True', message: 'no' }])],
    'Claim GrowthFailed',
    [],
  ],
  [
    'a filesystem that was mounted through errors',
    [storage('RestartNeeded')],
    'Storage RestartNeeded',
    ['delete pod db-0 -n db'],
  ],
  ['a mount inside the volume', [says('InUse', 'True', 'NestedMount')], 'Storage NestedMount', []],
];

const sound: [string, Json[], string][] = [
  ['a running pod', [], 'Healthy'],
  ['storage that its pod has open', [says('InUse', 'True', 'Open')], 'Healthy'],
  ['a running pod on a cordoned node', [set('nodes.0.spec.unschedulable', true)], 'Healthy'],
  ['a running pod while the controller is down', [noController], 'Healthy'],
  ['a running pod with an old mount warning', [set('warnings', { 'db-0-uid': 'long ago' })], 'Healthy'],
  ['a claim that waits for its first pod', [unprovisioned, set('pods', [])], 'Waiting'],
  ['a volume that outlives its claim', [without('claim', 'boundClaim'), set('pods', [])], 'Waiting'],
  ['storage that is being made', [unmade, storage('Creating')], 'Waiting'],
  ['storage that is being wiped', [unclaimed, deleted, storage('Destroying')], 'Waiting'],
  ["another provisioner's PV", [without('volume'), set('pv.metadata.annotations', {})], 'Foreign'],
  ["another provisioner's claim", [unprovisioned, set('storageClass.provisioner', 'example.com')], 'Foreign'],
];

function diagnosisOf(changes) {
  const facts = healthy();
  for (const change of changes.flat(Infinity)) change(facts);
  return diagnose(facts);
}

describe('the diagnosis of explain', () => {
  for (const [situation, changes, broken, commands] of faults) {
    it(`finds ${situation}`, () => {
      const { verdict, links, fault } = diagnosisOf(changes);
      expect(`${verdict} ${links.find((link) => link.fault)?.kind} ${fault?.reason}`).to.equal(`Broken ${broken}`);
      expect(fault?.remedies.flatMap((remedy) => remedy.commands.map(shellLine))).to.deep.equal(commands);
    });
  }

  for (const [situation, changes, verdict] of sound) {
    it(`finds no fault in ${situation}`, () => {
      const diagnosis = diagnosisOf(changes);
      expect([diagnosis.verdict, diagnosis.fault]).to.deep.equal([verdict, undefined]);
    });
  }
});

describe('what explain says of a silent agent', () => {
  const csi = set('pv.spec.csi', { driver: 'localvolume.io' });

  it('is that a pod hangs without it only if the volume is published through CSI', () => {
    expect(diagnosisOf([silentAgent, starting]).fault?.message).to.contain('Pods can use this volume');
    expect(diagnosisOf([silentAgent, starting, csi]).fault?.message)
      .to.contain('can neither start nor end')
      .and.not.contain('Pods can use');
  });

  it("names the pod's node if another serves the volume", () => {
    const elsewhere = [starting, set('pods.0.spec.nodeName', 'b'), set('pv.spec.nodeAffinity', undefined)];
    expect(diagnosisOf([elsewhere, csi]).fault?.message).to.contain('The agent on node b sends no heartbeat');
    expect(diagnosisOf([elsewhere]).fault).to.equal(undefined);
  });
});

describe('what explain says of the data of a deleted claim', () => {
  const reclaimed = set('pv.spec.persistentVolumeReclaimPolicy', 'Delete');
  const retained = set('volume.spec.deletionPolicy', 'Retain');
  const annotated = (name, value) => set('volume.metadata.annotations', { [`localvolume.io/${name}`]: value });
  const confirmedAt =
    (generationOffset) =>
    ({ volume: { metadata } }) => {
      metadata.generation = 2;
      metadata.annotations = {
        'localvolume.io/reclaim-policy-seen': 'Retain',
        'localvolume.io/retain-confirmed': `${metadata.uid}/${2 + generationOffset}`,
      };
    };
  const evicted = annotated('evicted-claim', 'data-uid');
  const diagnosed = (changes) => {
    const facts = healthy();
    for (const change of changes) change(facts);
    return diagnose(facts);
  };
  const cases: [string, Json[], string][] = [
    ['a PV under Retain', [], 'the data stays'],
    ['a PV under Delete', [reclaimed], 'destroys the data'],
    ['a deleted volume whose PV is under Retain', [deleted], 'destroys the data'],
    ['a volume under Retain whose PV is under Delete', [reclaimed, retained], 'the data stays'],
    ['a PV just switched to Delete', [reclaimed, retained, confirmedAt(0)], 'destroys'],
    ['the same after an edit of the volume', [reclaimed, retained, confirmedAt(-1)], 'the data stays'],
    ['an evicted volume', [reclaimed, evicted], 'the data stays'],
  ];
  for (const [situation, changes, expected] of cases) {
    it(`${situation}: ${expected}`, () => {
      const { fault } = diagnosed([set('claim.metadata.deletionTimestamp', CREATED), ...changes]);
      expect(fault?.remedies[0]?.purpose).to.contain(expected);
    });
  }

  it('says for how long it can be undeleted', () => {
    const { fault } = diagnosed([
      set('claim.metadata.deletionTimestamp', CREATED),
      reclaimed,
      set('pools.0.spec.deletionDelay', '90m'),
    ]);
    expect(fault?.remedies[0]?.purpose).to.equal('To let it go; it can then be undeleted for 1h30m');
  });

  it('tells a claim that does not fit how much room it holds', () => {
    const record = {
      metadata: meta('a-1'),
      spec: { reason: 'Deleted', nodeName: 'a', poolName: 'default', size: '3Gi' },
    };
    const { fault } = diagnosisOf([
      unprovisioned,
      set('claim.spec.resources.requests.storage', '4Gi'),
      set('leaks', [record]),
    ]);
    expect(fault?.message).to.contain('smaller. Deleted data holds 3Gi there');
    expect(fault?.remedies[0]?.commands).to.deep.equal([['localvolume', 'undelete']]);
  });

  it('offers no way to destroy an evicted volume', () => {
    const { fault, links } = diagnosed([deleted, evicted]);
    expect(fault).to.equal(undefined);
    expect(links.find(({ kind }) => kind === 'LocalVolume')?.detail).to.contain('the data is kept');
  });
});

describe('what explain and abandon say of a backup', () => {
  const backupOf = (...names): Json => ({
    metadata: meta('nightly', { namespace: 'db' }),
    spec: { secretName: 'restic' },
    status: {
      ...{ phase: 'Succeeded', id: 'abcd1234', dataTime: '2029-12-31T21:00:00Z' },
      claims: names.map((name) => ({ name, uid: `${name}-uid` })),
    },
  });
  const backedUp = set('backup', backupOf('data'));
  const provisioned = (facts) => (facts.volume.metadata.annotations = { 'localvolume.io/provisioned-for': 'data-uid' });
  const dead = [notReady, silentAgent];
  const withLog = (facts) => {
    const claimRef = { namespace: 'db', name: 'wal', uid: 'wal-uid' };
    facts.volume.status.usedWith = ['wal'];
    facts.nodeVolumes = [facts.volume, { ...facts.volume, metadata: meta('log'), spec: { nodeName: 'a', claimRef } }];
  };
  const RESTORE = 'localvolume restore --from-backup backup/abcd1234 --secret restic -n db';
  const giveUp = (names) =>
    `annotate localvolume ${names} 'localvolume.io/acknowledged=abandoned with its node' --overwrite`;

  it('shows it on the claim', () => {
    const { verdict, links } = diagnosisOf([backedUp]);
    expect([verdict, links[1]?.detail]).to.deep.equal(['Healthy', 'Bound, asks for 1Gi, backed up 3h ago as abcd1234']);
  });

  /** The situation, the commands that restore the backup, and whether they come before the volume is given up. */
  const offers: [string, Json[], string[], boolean][] = [
    ['lost storage', [storage('VolumeMissing')], [RESTORE], true],
    ['a removed node', [nodeGone, set('volume.status.phase', 'Orphaned')], [RESTORE], true],
    ['a dead node, for which a restore would wait', [dead], [giveUp('vol'), RESTORE], true],
    ['two claims', [dead, withLog, set('backup', backupOf('data', 'wal'))], [giveUp('vol log'), RESTORE], true],
    ['a claim that it lacks', [dead, withLog], ['localvolume abandon pvc/wal -n db', giveUp('vol'), RESTORE], true],
    ['a deleted claim', [dead, provisioned, set('claim.metadata.deletionTimestamp', CREATED)], [RESTORE], false],
    ['a whole disk', [dead, set('pools.0.spec', { discovery: {} })], [`${RESTORE} --storage-class CLASS`], false],
  ];
  for (const [situation, changes, commands, isFirst] of offers) {
    it(`offers it for ${situation}`, () => {
      const offer = diagnosisOf([backedUp, changes]).fault?.remedies.at(isFirst ? -2 : -1);
      expect(offer?.commands.map(shellLine)).to.deep.equal(commands);
      expect(offer?.purpose).to.match(/go on with backup abcd1234 of claims? data.*, which is 3h old/);
    });
  }

  it('does not offer it while the data may be whole', () => {
    for (const change of [silentAgent, notReady, storage('NoRoom')])
      expect(JSON.stringify(diagnosisOf([backedUp, change]).fault)).not.to.contain('abcd1234');
  });

  it("offers it to a namespace's editor", () => {
    const commandsFor = (reason) => {
      const { claim, operator } = healthy();
      claim.status.conditions = [{ type: 'LocalVolumeFault', reason }];
      const view: Json = { namespace: 'db', now: operator.now, claims: [claim], restores: [], warnings: {} };
      const { fault } = diagnoseClaim({ ...view, backups: [backupOf('data')] }, 'data', []);
      return fault?.remedies.flatMap(({ commands }) => commands.map(shellLine));
    };
    expect(['DiskUnavailable', 'NodeRemoved', 'AgentSilent'].map(commandsFor)).to.eql([[RESTORE], [RESTORE], []]);
  });

  it('is offered once by abandon, before and after it acts', () => {
    const facts = healthy();
    provisioned(facts);
    const session: Json = { client: { now: () => facts.operator.now }, kubectl: shellLine };
    const lost = { backedUp: { ...facts, backup: backupOf('data'), onDeadNode: [facts.volume] } };
    const what = 'backup abcd1234 of claim data, which is 3h old';
    expect(offerBackups(session, [lost, lost, {}])).to.deep.equal({
      warnings: [`You can instead go on with ${what}. For that, say no and run:\n  ${giveUp('vol')}\n  ${RESTORE}`],
      outcome: [`To go on with ${what}:\n  ${RESTORE}`],
    });
  });

  it('says what a temporary volume serves, and leaves it to the operator', () => {
    const temporary = set('volume.spec.temporaryFor', { kind: 'LocalBackup', namespace: 'db', name: 'nightly' });
    const { fault, note } = diagnosisOf([temporary, dead]);
    expect(fault).to.deep.include({ reason: 'NodeNotReady', remedies: [] });
    expect(note?.message).to.contain('LocalBackup db/nightly');
    expect(note?.remedies[0]?.commands.map(shellLine)).to.deep.equal(['describe localbackup nightly -n db']);
  });
});
