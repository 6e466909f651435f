// Each safety check, how to take it out, and the test that must then fail.

export interface Mutant {
  file: string;
  /** Occurs exactly once in the file. */
  check: string;
  without: string;
  /** A test file under test/, and the words that select the test. */
  test: [file: string, title: string];
}

type Row = [check: string, without: string, test?: Mutant['test']];

const inFile = (file: string, usual: Mutant['test'] | undefined, rows: Row[]): Mutant[] =>
  rows.map(([check, without, test = usual!]) => ({ file: `src/${file}`, check, without, test }));

/** A condition that is never met. */
const never = (condition: string, test?: Mutant['test']): Row => [`if (${condition})`, 'if (false)', test];
/** A requirement that always is. */
const always = (requirement: string, test?: Mutant['test']): Row => [requirement, 'true', test];

const unit = (file: string, title = ''): Mutant['test'] => [`unit/${file}.test.ts`, title];
const real = (file: string, title: string): Mutant['test'] => [`integration/${file}.test.ts`, title];
const [tables, model, stale] = [unit('decisions'), unit('model'), unit('stale')];

const decisions = [
  ...inFile('controller/decisions/destruction.ts', tables, [
    never("policy !== 'Delete'"),
    ...['crdDeleted', 'claim', "pool === 'Missing'", "pool === 'Holding'", 'otherOwner', 'persistentVolume'].map(
      (each) => never(each),
    ),
  ]),
  ...inFile('agent/may-destroy.ts', tables, [
    ['live?.metadata.uid === uid', 'live !== undefined'],
    always('(live.metadata.deletionTimestamp === undefined) === facts.isRecord'),
    always("live.spec.deletionPolicy === 'Delete'"),
    always("currentCondition(live, 'DeletionApproved')?.status === 'True'"),
    always('pool?.spec.holdDeletion === false'),
    always('facts.taggedOwnerUID === facts.expectedOwnerUID'),
    always('!facts.namedElsewhere'),
    always('!facts.held'),
  ]),
  ...inFile('api/conditions.ts', tables, [always('condition?.observedGeneration === object.metadata.generation')]),
  ...inFile('controller/decisions/release.ts', tables, [
    never("facts.policy === 'Retain'"),
    never('facts.claim'),
    never('agentAlive'),
    always('facts.now >= until'),
    always('!facts.mayOwnStorage'),
    ['Math.max(nodeMissingSince, lastHeartbeat)', 'nodeMissingSince'],
    ['facts.mayOwnStorage ? retainedReason(facts) : undefined', 'undefined'],
  ]),
  ...inFile('controller/decisions/reclaim.ts', tables, [
    always("facts.reclaimPolicy === 'Delete'"),
    always("facts.persistentVolumePhase === 'Released'"),
    always('facts.knownClaimUIDs.includes(facts.releasedClaimUID)'),
    always('!facts.claimed'),
    always('facts.poolOpen'),
  ]),
  ...inFile('controller/decisions/binding.ts', tables, [always('wasEdited(facts)'), always('!bound')]),
  ...inFile('controller/decisions/eviction.ts', unit('eviction'), [
    ['!facts.ephemeral', 'false'],
    ['facts.holdDeletion', 'false'],
    ['facts.now < until', 'false'],
    never('facts.brakeTripped'),
  ]),
];

const controller = [
  ...inFile('controller/approval.ts', undefined, [
    [
      'await observeLive(context, candidate)',
      'observeCache(context, candidate)',
      real('deletion', 'reads claims live'),
    ],
  ]),
  ...inFile('controller/deletion.ts', undefined, [never('crdDeleted', real('restore', 'deleting the CRDs'))]),
  ...inFile('controller/sweeper.ts', model, [
    ["verdict.record === 'NodeRemoved' && !(", 'false && !(', real('sweeper', 'trusts only a live 404')],
    ['verdict.record && (await writeRecord(context, owner, verdict.record))', 'undefined'],
    never("spec.deletionPolicy === 'Retain' && record.spec.deletionPolicy !== 'Retain'", stale),
  ]),
  ...inFile('controller/persistent-volume.ts', stale, [
    never('live?.metadata.uid !== volume.metadata.uid || live.metadata.generation !== volume.metadata.generation'),
  ]),
  ...inFile('controller/reclaim.ts', stale, [
    never('!judge(livePV, await liveBoundClaim(context, livePV), pool)'),
    never('confirmed?.metadata.resourceVersion !== pv.metadata.resourceVersion'),
    never('volumeID && parseVolumeID(volumeID).key !== volume.metadata.uid', real('provisioning', 'after a restore')),
    ['status?.boundClaim?.seenBy === metadata.uid', 'status?.boundClaim'],
  ]),
  ...inFile('controller/rebuild.ts', undefined, [
    ["deletionPolicy: 'Retain' }", "deletionPolicy: 'Delete' }", real('restore', 'deleting the CRDs')],
  ]),
  ...inFile('controller/volume-record.ts', undefined, [
    ['hasFinalizer(pv) && !readVolumeAnnotation(pv)', 'false', real('binding', 'annotation is damaged')],
  ]),
  ...inFile('controller/leak.ts', undefined, [
    never("leak.spec.deletionPolicy === 'Retain' && !leak.spec.ephemeral", real('leaks', 'expires a Delete record')),
  ]),
  ...inFile('controller/provisioner/claim.ts', undefined, [
    [' ?? reservation(context, claim)', '', real('provisioning', 'makes no blank volume')],
  ]),
  ...inFile('controller/provisioner/source.ts', undefined, [
    never('!isBound(pv, claim)', real('snapshots', "through a claim's name")),
  ]),
];

const agent = [
  ...inFile('agent/destroy.ts', undefined, [
    ['client.get(definitionOf(object), object.metadata)', 'object', real('deletion', 're-reads the approval live')],
    ["client.get(localPools, { name: object.spec.poolName ?? '' })", "view.pools.get('default')", stale],
  ]),
  ...inFile('agent/create.ts', stale, [
    ['await takeUp(context, owner, volumeID)', 'owner', real('disk-faults', 'on record before it exists')],
    always('unchanged && hasFinalizer(live)'),
    ['previousData(context, owner) ?? ', '', real('leaks', 'applied again wait')],
  ]),
  ...inFile('agent/owner.ts', stale, [[' || !hasFinalizer(owner)', '']]),
  ...inFile('agent/attach.ts', stale, [
    never('await liveOwner(context, stored)', real('deletion', 'another volume names the ID')),
    never('stored.owner.namespace !== owner.metadata.namespace', real('snapshots', "another namespace's volumeID")),
    never('!(await liveOwner(context, { ...stored, owner: { uid, name, namespace } }))'),
  ]),
  ...inFile('agent/locate.ts', model, [
    never('reading.identity !== poolIdentity'),
    ['StorageReason.poolMissing', 'StorageReason.volumeMissing'],
  ]),
  ...inFile('agent/leak.ts', model, [never('still && !isAccountedFor(stored)')]),
];

const lvm = (title: string) => real('lvm-backend', title);

const storage = [
  ...inFile('storage/lvm/ownership.ts', unit('lvm-tags'), [
    never('record.poolIdentity !== groupUUID'),
    never('record.lvUUID !== undefined && record.lvUUID !== lv.uuid'),
    never('name !== nameOf(record)'),
    never('listing.uuid !== ref.poolIdentity', lvm('no empty replacement')),
    never('doubt', lvm('does not take a renamed LV for absent')),
    always('owner.uid === uid', lvm('refuses every change by another owner')),
    never('record.state !== state', lvm('once its destruction has begun')),
    always('missingDisks === 0', lvm('while a disk is missing')),
  ]),
  ...inFile('storage/lvm/changes.ts', undefined, [[' && lv_tags={${tags}}', '', lvm('lets LVM refuse a removal')]]),
  ...inFile('storage/lvm/report.ts', unit('lvm-report'), [never('volumes.length !== group.lv_count')]),
  ...inFile('storage/lvm/group.ts', undefined, [
    always('stderr.includes(`Volume group "${this.name}" not found`)', lvm('proves nothing when its listing')),
  ]),
  ...inFile('storage/lvm/mkfs-options.ts', unit('lvm-mkfs-options'), [never('!pattern.test(value)')]),
  ...inFile('storage/files/clean.ts', undefined, [
    never('Number(mountID) !== step.mountID', real('directory-backend', 'never crosses a bind mount')),
    [' | fs.constants.O_NOFOLLOW', '', real('directory-backend', 'follows no link')],
  ]),
  ...inFile('storage/files/may-mark.ts', unit('directory-marking'), [never('remnant'), never('unmounted')]),
];

const kube = [
  ...inFile('kube/client.ts', real('kube', 'neither a newer version nor a namesake'), [
    ['.metadata, uid, resourceVersion }', '.metadata }'],
    ['preconditions: { uid, resourceVersion }', 'preconditions: {}'],
  ]),
  ...inFile('kube/errors.ts', real('kube', 'only a 404 for the very object'), [
    always('Boolean(error.status.details?.name)'),
  ]),
];

export const mutants = [...decisions, ...controller, ...agent, ...storage, ...kube];
