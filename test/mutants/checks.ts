// The safety checks outside the pure decisions: the function that has each, how to take it out, and the test that must
// then fail.
import type { Selection } from './copy.ts';
import { always, call, expression, never, value, type Mutation } from './mutate.ts';

type Row = [functionName: string, mutation: Mutation, test: Selection];

const inFile = (file: string, ...rows: Row[]) =>
  rows.map(([functionName, mutation, test]) => ({ file: `src/${file}`, functionName, mutation, test }));

const unit = (file: string, title?: string): Selection => [`unit/${file}.test.ts`, title];
const real = (file: string, title: string): Selection => [`integration/${file}.test.ts`, title];
const stale = unit('stale');
const lvm = (title: string) => real('lvm-backend', title);

const policies = [
  ...inFile(
    'controller/volume/policy.ts',
    ['followPolicyIfBehind', call('livePolicySources', 'cachedPolicySources(context, volume)'), stale],
    ['notesFor', value('reclaimable', 'false'), real('retain', 'written by hand')],
  ),
  ...inFile(
    'binding/policy-facts.ts',
    ['policyFacts', value('volumeEdited', 'false'), real('retain', 'in an order that nobody saw')],
    ['policyFacts', always('isKnownUnpublished'), real('retain', 'went unseen')],
    ['followedClass', never('disk'), real('discovery-classes', 'published as Delete')],
  ),
  ...inFile('controller/deletion/fate-facts.ts', [
    'wishOf',
    value('evicted', 'false'),
    real('ephemeral', 'moves a StatefulSet on'),
  ]),
  ...inFile(
    'controller/publish/unpublish.ts',
    ['unpublish', always('reclaimPolicyOf'), real('retain', 'was provisioned, up to its last moment')],
    ['unpublish', call('retractNote', 'undefined'), real('retain', 'overtakes')],
    ['removeOwnerless', call('recordUnreleased', 'undefined'), real('unreleased', 'from its PV')],
  ),
  ...inFile('controller/record/reconcile.ts', [
    'reconcileTombstone',
    call('recordUnreleased', 'undefined'),
    real('unreleased', 'last copy'),
  ]),
  ...inFile('controller/record/write.ts', ['keepAtLeast', always('isKeptForGood'), stale]),
  ...inFile('controller/volume/rebuild.ts', [
    'rebuildVolume',
    value('deletionPolicy', "'Delete'"),
    real('restore', 'deleting the CRDs'),
  ]),
];

const controller = [
  ...inFile('api/conditions.ts', ['currentCondition', always('observedGeneration'), unit('decisions')]),
  ...inFile('controller/deletion/approval.ts', [
    'judgeApproval',
    call('observeLive', 'observeCache(context, candidate)'),
    real('deletion', 'reads claims live'),
  ]),
  ...inFile('controller/deletion/approval.ts', ['volumesNaming', call('hasCaughtUp', 'true'), stale]),
  ...inFile('controller/deletion/reconcile.ts', ['beginReclaiming', call('isCrdDeleted', 'false'), stale]),
  ...inFile('controller/live-reads.ts', [
    'proveClaimsCurrent',
    call('hasCaughtUp', 'true'),
    real('claim-barrier', 'lists none'),
  ]),
  ...inFile('controller/deletion/reconcile.ts', ['advance', never('crdDeleted'), real('restore', 'deleting the CRDs')]),
  ...inFile(
    'controller/deletion/release.ts',
    ['isConfirmed', call('confirmNodeGone', 'true'), real('sweeper', 'trusts only a live 404')],
    ['release', call('writeRecord', 'undefined'), real('leaks', 'records a volume deleted under Retain')],
  ),
  ...inFile('controller/deletion/reclaim.ts', ['reclaim', never('judge livePV'), stale]),
  ...inFile('controller/record/reconcile.ts', [
    'expire',
    never('Retain ephemeral'),
    real('leaks', 'expires a Delete record'),
  ]),
  ...inFile('controller/publish/persistent-volume.ts', ['createPersistentVolume', never('uid generation'), stale]),
  ...inFile(
    'controller/provisioner/reconcile.ts',
    ['provision', call('claimRefusal', 'undefined'), real('provisioning', 'makes no blank volume')],
    ['provision', call('hasStaleDelete', 'false'), real('retain', 'made anew')],
  ),
  ...inFile('controller/provisioner/source.ts', [
    'volumeOfClaim',
    never('isBound'),
    real('snapshots', "through a claim's name"),
  ]),
  ...inFile(
    'binding/claims.ts',
    ['provisionedClaimUID', never('parseVolumeID'), real('provisioning', 'after a restore')],
    ['seenClaimUID', always('seenBy'), stale],
  ),
  ...inFile('binding/annotation.ts', ['mayPublish', never('hasFinalizer'), real('binding', 'annotation is damaged')]),
];

const delay = unit('delay');

const delays = [
  ...inFile(
    'controller/deletion/release.ts',
    ['isConfirmed', always('swept'), delay],
    ['release', call('promiseDelay', 'stale'), delay],
    ['release', never('wentUnseen'), delay],
  ),
  ...inFile('controller/record/reconcile.ts', ['currentFate', call('countedTime', 'undefined'), delay]),
  ...inFile('controller/record/reconcile.ts', ['expire', call('purgeBeganAt', '0'), delay]),
  ...inFile('binding/claim-copy.ts', ['isGenericEphemeral', always('endsWith'), unit('fate', 'generic ephemeral')]),
];

const agent = [
  ...inFile(
    'agent/volume/destroy.ts',
    ['hasBothKeys', call('get', 'object', 'definitionOf'), real('deletion', 're-reads the approval live')],
    ['hasBothKeys', call('get', "view.pools.get('default')", 'localPools'), stale],
  ),
  ...inFile(
    'agent/volume/create.ts',
    ['makeStorage', call('writeVolumeID', 'owner'), real('disk-faults', 'on record before it exists')],
    ['writeVolumeID', always('unchanged hasFinalizer'), stale],
    ['planRequest', call('previousData', 'undefined'), real('leaks', 'applied again wait')],
  ),
  ...inFile('agent/volume/reconcile.ts', ['reconcileOwner', never('hasFinalizer'), stale]),
  ...inFile(
    'agent/volume/attach.ts',
    ['attachRefusal', never('wasSnapshot namespace'), real('snapshots', "another namespace's volumeID")],
    ['attachRefusal', never('liveOwner refOf'), stale],
    ['liveOwner', always('isReleased'), real('deletion', 'another volume names the ID')],
  ),
  ...inFile('agent/pool/locate.ts', [
    'locateVolume',
    never('identity poolIdentity'),
    real('sweeper', 'records StorageMissing'),
  ]),
  ...inFile('agent/record/reconcile.ts', [
    'recordUnreferenced',
    call('createRecord', 'undefined'),
    unit('model', 'random histories'),
  ]),
  ...inFile('agent/agent.ts', [
    '#wake',
    call('addUnlessBackingOff', 'this.#queueOf(object).add(keyOf(object.metadata))'),
    real('back-off', 'Internal error'),
  ]),
];

const storage = [
  ...inFile(
    'storage/lvm/group/ownership.ts',
    ['identify', never('groupUUID'), unit('lvm-tags')],
    ['identify', never('lvUUID uuid'), unit('lvm-tags')],
    ['identify', never('name nameOf'), unit('lvm-tags')],
    ['lookUp', never('uuid poolIdentity'), lvm('no empty replacement')],
    ['lookUp', value('unreadable', 'undefined'), lvm('does not take a renamed LV for absent')],
    ['requireOwner', always('uid'), lvm('refuses every change by another owner')],
    ['requireState', never('state'), lvm('once its destruction has begun')],
    ['missingDisksProblem', always('missingDisks'), lvm('while a disk is missing')],
  ),
  ...inFile('storage/lvm/volume/changes.ts', [
    'selectingOwned',
    expression('uuid poolIdentity tags', '`lv_uuid="${lv.uuid}"`'),
    lvm('lets LVM refuse a removal'),
  ]),
  ...inFile('storage/lvm/group/report.ts', ['parseReport', never('lv_count'), unit('lvm-report')]),
  ...inFile('storage/filesystem/mkfs-options.ts', ['checkMkfsOptions', never('test'), unit('lvm-mkfs-options')]),
  ...inFile(
    'storage/host/tasks/clean.ts',
    ['#withEntry', never('mountIDOf'), real('directory-backend', 'never crosses a bind mount')],
    ['#withEntry', expression('O_NOFOLLOW', '0'), real('directory-backend', 'follows no link')],
  ),
];

const hosts = (title: string) => real('lvm-hosts-backend', title);

const onHosts = [
  ...inFile(
    'storage/lvm/group/reader.ts',
    ['#isAbsent', expression('stderr includes', 'true'), lvm('proves nothing when its listing')],
    ['#mayBeDisturbed', call('tenantDevicesAmong', '[]'), hosts('while that is away')],
  ),
  ...inFile('storage/lvm/group/tenants.ts', [
    'tenantDevicesAmong',
    never('discovered includes'),
    hosts('on a discovered disk'),
  ]),
  ...inFile('storage/lvm/group/volume-group.ts', ['#prepare', never('heldBy takesOver'), hosts("another node's mark")]),
  ...inFile('storage/lvm/volume/create.ts', ['create', value('unwipeable', 'undefined'), hosts('could not delete')]),
  ...inFile('storage/lvm/volume/destroy.ts', [
    'destroyStep',
    value('hasLegs', 'false'),
    ['e2e/lvm-backend.test.ts', 'wipes a leg that has failed'],
  ]),
  ...inFile('storage/lvm/space/allocate.ts', [
    'runAllocation',
    call('requireWiped', 'undefined'),
    ['e2e/lvm-backend.test.ts', 'leaves no marker for the next volume'],
  ]),
  ...inFile('storage/host/wipe.ts', ['whyCannotWipe', never('localeCompare'), hosts('would wipe a mounted device')]),
  ...inFile('storage/host/mount-index.ts', [
    'withKubelet',
    call('readKubeletMounts', '[]'),
    real('kubelet-namespace-backend', 'keeps a directory volume'),
  ]),
  ...inFile('storage/discovery/links.ts', [
    'link',
    call('pin', 'undefined'),
    real('discovery-backend', 'keeps its number'),
  ]),
  ...inFile('storage/discovery/bare-mount-point.ts', [
    'seal',
    call('changeBeneath', "''"),
    real('discovery-backend', 'beneath a mount point'),
  ]),
  ...inFile('storage/discovery/offers.ts', [
    'reportEntry',
    call('whyKnownToCluster', 'undefined'),
    real('discovery-pools', 'after the records are lost'),
  ]),
  ...inFile('agent/volume/import.ts', [
    'renameIfWithinReach',
    never('isWithinReach'),
    real('import', 'takes over volumes of each origin'),
  ]),
  ...inFile('storage/discovery/identity.ts', ['isDisk', call('isSerialName', 'true'), unit('nvme-identity')]),
];

const kube = [
  ...inFile(
    'kube/client.ts',
    ['withPreconditions', value('metadata', 'patch.metadata'), real('kube', 'neither a newer version')],
    ['delete', value('preconditions', '{}'), real('kube', 'neither a newer version')],
  ),
  ...inFile('kube/errors.ts', ['isGone', always('details'), real('kube', 'only a 404 for the very object')]),
  ...inFile('kube/election.ts', [
    '#acquire',
    call('get', 'this.#client.get(leases, name)'),
    real('kube', 'a burst of slow requests'),
  ]),
];

const move = (title: string) => real('moves', title);
const manifests = (title: string) => real('transfer-manifests', title);
const trees = (title: string) => real('transfer-trees', title);

const restore = (title: string) => real('local-restore', title);

const restores = [
  ...inFile(
    'controller/restore/plan.ts',
    ['begin', call('earlierRun', 'undefined'), restore('runs once')],
    ['inventoryOf', call('isOpenTo', 'true'), restore('predecessor')],
  ),
  ...inFile('controller/restore/reconcile.ts', ['whilePreparing', call('passQuota', 'undefined'), restore('quota')]),
];

const moves = [
  ...inFile('controller/switch/volume.ts', [
    'finishSwitch',
    call('keepFormerStorage', 'undefined'),
    move('keeps the source'),
  ]),
  ...inFile('controller/move/reconcile.ts', [
    'heldByPods',
    call('askToEvict', 'undefined'),
    move('waits for a disruption'),
  ]),
  ...inFile('controller/switch/pods.ts', ['askToEvict', never('ownerReferences'), move('would not come back')]),
  ...inFile(
    'controller/deletion/approval.ts',
    ['judge', call('holdOnPurge', 'undefined'), move('does not purge')],
    ['observeLive', call('liveNewerCopy', 'undefined'), real('last-copy', 'outlasts its delay')],
  ),
  ...inFile('controller/record/reconcile.ts', [
    'reconcileRecord',
    call('cachedNewerCopy', 'undefined'),
    real('last-copy', 'kept for good'),
  ]),
  ...inFile('controller/deletion/release.ts', [
    'release',
    call('tellOlderCopiesOfDeletion', 'undefined'),
    unit('stale', 'kept source'),
  ]),
  ...inFile('controller/deletion/release.ts', [
    'fateOfDeleted',
    call('cachedNewerCopy', 'undefined'),
    move('keeps the copy'),
  ]),
  ...inFile('controller/deletion/reconcile.ts', [
    'reconcileDeletion',
    call('keepOrHandOver', 'false'),
    unit('stale', 'replica'),
  ]),
  ...inFile('controller/switch/volume.ts', ['finishSwitch', call('handOver', 'undefined'), unit('stale', 'replica')]),
  ...inFile('agent/replica/fence.ts', ['confirmMoved', call('change', 'undefined'), move('after etcd is restored')]),
  ...inFile('transfer/tree-copy.ts', ['pass', call('unlinkDuplicates', 'undefined'), trees('parted links')]),
  ...inFile('transfer/tree-copy.ts', ['pass', call('#verify', 'undefined'), trees('catches a byte')]),
  ...inFile(
    'transfer/tree-copy.ts',
    ['#isEqualByManifest', call('#isEqual', 'true'), trees('a wrong owner')],
    ['#compareContents', call('backdateDiffering', 'false'), manifests('changed places')],
    ['#compareContents', never('received code'), manifests('cannot be made')],
  ),
  ...inFile(
    'transfer/manifest.ts',
    ['#find', call('flushFilesystem', 'undefined'), manifests('through a mapping')],
    ['#find', call('now', '1e13'), manifests('may still be under way')],
  ),
  ...inFile('storage/lvm/volume/create.ts', ['create', call('all', 'undefined'), lvm('fail after their last line')]),
  ...inFile('transfer/sparse.ts', ['openBeneath', never('names'), manifests('from outside the tree')]),
  ...inFile('transfer/device-copy.ts', [
    '#askForChanges',
    call('addAll', 'undefined'),
    real('transfer-devices', 'left undone'),
  ]),
  ...inFile('storage/lvm/bases/thick.ts', [
    'lastChangesOf',
    always('countsOf'),
    ['e2e/thick-bases.test.ts', 'a write slips in'],
  ]),
  ...inFile('storage/lvm/bases/thick.ts', [
    'trustedAmong',
    call('includes', 'true'),
    ['e2e/thick-bases.test.ts', 'after a boot'],
  ]),
  ...inFile('storage/lvm/volume/destroy.ts', [
    'destroyStep',
    call('wipeStoresOf', 'false'),
    ['e2e/thick-bases.test.ts', 'has overflowed'],
  ]),
  ...inFile('storage/lvm/bases/spent.ts', [
    'wipeSpentStores',
    never('wipeSpaceStep'),
    ['e2e/thick-bases.test.ts', 'is wiped'],
  ]),
  ...inFile('storage/directory/fence.ts', [
    'requireClosed',
    call('findDirectoryHolders', '[]'),
    real('transfer-fence', 'has a file in it open'),
  ]),
  ...inFile('transfer/sync-window.ts', ['syncWindow', never('isIntact'), real('transfer-devices', 'does not keep')]),
];

const race = (title: string) => unit('races', title);

const races = [
  ...inFile('agent/volume/attach.ts', [
    'attachRefusal',
    call('switchedVolumeOf', 'undefined'),
    race("a move's replica"),
  ]),
  ...inFile('controller/publish/unpublish.ts', [
    'unpublish',
    call('markPolicyUnknown', 'undefined'),
    race('while it is let go'),
  ]),
  ...inFile(
    'controller/record/tombstones.ts',
    ['#observe', value('isUnseen', 'false'), race('kept for good')],
    ['duringRelease', call('onFailure', 'undefined'), race('being released')],
  ),
];

export const checks = [
  ...races,
  ...policies,
  ...controller,
  ...delays,
  ...moves,
  ...restores,
  ...agent,
  ...storage,
  ...onHosts,
  ...kube,
];
