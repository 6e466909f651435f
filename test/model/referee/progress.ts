// Judges a world that is at rest: whatever could be finished has been, and whatever waits says why.
import type { Json } from '../../lab/api.ts';
import type { Machine, World } from '../world.ts';
import { hasThickSnapshot, leftover, stuntedVolume, unfinishedBackup } from './backup-progress.ts';
import { claimsOn, conditionOf, idOf, isDeleting, isReplica, ownersIn, storageOf } from './facts.ts';
import {
  isSuccessorAway,
  lostClaim,
  silentLastCopy,
  strandedPod,
  strayMark,
  strayReplica,
  unfinishedMove,
  waitsWithMove,
} from './move-progress.ts';
import { KEPT_MS } from './moves.ts';
import { isAtWork, unfinishedRestore } from './restores.ts';

export function checkProgress(world: World) {
  const { store, referee } = world;
  const check = (kind: string, problemOf: (world: World, object: Json) => string | false) => {
    for (const object of store.list(kind)) {
      const problem = problemOf(world, object);
      if (problem) referee.report(`${kind} ${object.metadata.name} ${problem}`);
    }
  };
  check('LocalVolume', (_, volume) => (isDeleting(volume) ? stuckDeletion : unfinishedVolume)(world, volume));
  check('LocalReplica', (_, replica) => (isDeleting(replica) ? stuckDeletion : strayReplica)(world, replica));
  check('PersistentVolumeClaim', unservedClaim);
  check('PersistentVolume', (_, { metadata }) => !store.get('LocalVolume', metadata.name) && 'has no volume');
  check('LeakedVolume', unfinishedRecord);
  check('LeakedVolume', silentLastCopy);
  check('LocalMove', unfinishedMove);
  check('LocalRestore', unfinishedRestore);
  check('LocalBackup', unfinishedBackup);
  for (const kind of ['Job', 'PersistentVolumeClaim', 'LocalVolume']) check(kind, leftover);
  check('LocalVolume', stuntedVolume);
  check('LocalSnapshot', (_, snapshot) => isDeleting(snapshot) && stuckDeletion(world, snapshot));
  check('LocalVolume', strayMark);
  check('PersistentVolumeClaim', lostClaim);
  check('Pod', strandedPod);
  if (world.setup.protectNodes) check('Node', wrongMarks);
  for (const machine of world.machines) checkDeleted(world, machine);
}

const machineOf = ({ machines }: World, { spec }: Json) => machines.find(({ name }) => name === spec.nodeName)!;
const isWorking = ({ store }: World, { name, agent, disk }: Machine) => agent && disk && store.get('Node', name);
const othersNaming = ({ store }: World, id: string | undefined, object: Json) =>
  ownersIn(store).some((other) => other !== object && storageOf(other) === id);

function storedFor(world: World, object: Json) {
  const { agent, disk } = machineOf(world, object);
  return agent && [...(disk?.volumes.values() ?? [])].find((stored) => idOf(stored) === storageOf(object));
}

function stuckDeletion(world: World, volume: Json) {
  // A committed restore holds on to its copy for as long as it waits.
  if (isReplica(volume) && !strayReplica(world, volume)) return false;
  const { name, agent } = machineOf(world, volume);
  const causes = {
    ClaimExists: claimsOn(world.store, volume.metadata.name).length > 0,
    DeletionHeld: world.pool.spec.holdDeletion,
    AgentSilent: !agent && world.store.get('Node', name),
    InUse: hasThickSnapshot(world, storageOf(volume)),
    VolumeIDInUse: othersNaming(world, storageOf(volume), volume),
    NewerCopyUnproven: isReplica(volume) && isSuccessorAway(world, volume.metadata.uid),
  };
  const reason = conditionOf(volume, 'Ready')?.reason;
  return !causes[reason] && `is stuck in deletion, saying ${reason}`;
}

function unfinishedVolume(world: World, volume: Json) {
  const { store, setup, pool } = world;
  const machine = machineOf(world, volume);
  const pv = store.get('PersistentVolume', volume.metadata.name);
  const stored = storedFor(world, volume);
  const ready = conditionOf(volume, 'Ready');
  if (!ready) return 'has no status';
  if (waitsWithMove(world, volume)) return false;
  if (stored?.fault?.kind === 'Gone')
    return isWorking(world, machine) && ready.status === 'True' && 'is Ready without its data';
  if (isWorking(world, machine) && stored?.owner.uid === volume.metadata.uid && stored!.state === 'ready') {
    // After a restore of etcd, a volume may be back on the source that its move has left.
    if (stored!.fence?.moved && world.referee.wasRewound) return ready.reason !== 'MovedAway' && `says ${ready.reason}`;
    if (stored!.fence) return 'is still fenced';
    if (!pv) return 'has no PersistentVolume';
    const isUnconverted = (volume.spec.publish === 'CSI') !== (pv.spec.csi !== undefined);
    const isFree = !volume.status.move && ['Available', 'ConversionWaiting'].includes(ready.reason);
    if (isUnconverted && isFree && store.list('Pod').length === 0) return 'has not been converted';
    if (ready.status !== 'True' && ready.reason !== 'PersistentVolumeConflict') return `says ${ready.reason}`;
  }
  const gone = !machine.agent && !store.get('Node', machine.name);
  const evictable = setup.ephemeral && !pool.spec.holdDeletion && gone && pv?.status.phase === 'Bound';
  const waits = ['BrakeTripped', 'PersistentVolumeConflict'].includes(ready.reason);
  return evictable && !waits && 'keeps its claim, though its ephemeral node is gone';
}

function unservedClaim(world: World, { metadata, spec, status }: Json) {
  const { store, setup, machines } = world;
  const provisioned = !spec.volumeName && !setup.discovery && store.get('StorageClass', spec.storageClassName);
  const ownName = `pvc-${metadata.uid}`;
  const reserves = (volume) => volume.spec.claimRef?.name === metadata.name && volume.metadata.name !== ownName;
  // Its own volume may be tied to a node that is away, and storage that was found with no owner may hold its data.
  const own = store.get('LocalVolume', ownName);
  const tied = own && (storageOf(own) || isDeleting(own) || own.spec.claimRef?.uid !== metadata.uid);
  const found = ({ spec }) => spec.reason === 'Unreferenced' && spec.formerOwner.name === ownName;
  const isAttached = (volume) => volume !== own && world.stored(storageOf(volume) ?? '')?.owner.name === ownName;
  const waits =
    tied ||
    store.list('LocalRestore').some(isAtWork) ||
    store.list('LocalVolume').some(isAttached) ||
    store.list('LocalVolume').some(reserves) ||
    store.list('LeakedVolume').some(found);
  const possible = provisioned && !waits && machines.some((machine) => isWorking(world, machine));
  return Boolean(possible) && status.phase === 'Pending' && 'gets no volume';
}

function unfinishedRecord(world: World, record: Json) {
  const { deletionPolicy, volumeID, formerOwner } = record.spec;
  // In a pool with no delay, a move's source is kept for longer than any rest lasts.
  const isKeptLong =
    record.spec.reason === 'Moved' &&
    Date.parse(record.spec.purgeAfter) - Date.parse(record.metadata.creationTimestamp) > KEPT_MS / 2;
  const isHalfWiped = record.spec.successor && world.stored(record.spec.successor.volumeID)?.state === 'destroying';
  const isLastResort = record.spec.successor && (isHalfWiped || isSuccessorAway(world, formerOwner.uid));
  if (record.spec.purgeAfter) return !isKeptLong && !isLastResort && 'still waits for its delay';
  if (deletionPolicy !== 'Delete') return false;
  if (!storedFor(world, record)) return 'has not expired';
  const isAskedFor = (restore: Json) =>
    isAtWork(restore) && restore.status.claims.some(({ recordName }) => recordName === record.metadata.name);
  if (world.store.list('LocalRestore').some(isAskedFor)) return false;
  if (hasThickSnapshot(world, volumeID)) return false;
  const needed = othersNaming(world, volumeID, record) || claimsOn(world.store, formerOwner.name).length > 0;
  return !needed && !isLastResort && !world.pool.spec.holdDeletion && 'has not been purged';
}

/** Where nothing was ever in doubt, data that users have let go under Delete must be gone. */
function checkDeleted(world: World, machine: Machine) {
  const { store, referee, pool } = world;
  if (!referee.calm || pool.spec.holdDeletion || !isWorking(world, machine)) return;
  for (const stored of machine.disk!.volumes.values()) {
    const wish = referee.wishes.of(stored.owner.uid);
    if (referee.moves.isLeftBehind(stored) || referee.restores.askedFor.has(idOf(stored))) continue;
    if (hasThickSnapshot(world, idOf(stored))) continue;
    if (!wish?.certain || wish.policy !== 'Delete' || !wish.letGo) continue;
    const volume = store.get(stored.owner.kind, stored.owner.name);
    const needed = claimsOn(store, stored.owner.name).length > 0 || othersNaming(world, idOf(stored), volume);
    const reclaimed = !volume || isDeleting(volume) || wish.reclaimPolicy === 'Delete';
    if (!needed && reclaimed) referee.report(`${idOf(stored)} is kept, though users let it go under Delete`);
  }
}

/** An autoscaler may remove any Node without the mark, and keeps paying for one that has it. */
function wrongMarks({ store, setup }: World, { metadata }: Json) {
  const here = (kind: string) => store.list(kind).filter(({ spec }) => spec.nodeName === metadata.name);
  const [volumes, records] = [
    [...here('LocalVolume'), ...here('LocalReplica'), ...here('LocalSnapshot')],
    here('LeakedVolume'),
  ];
  const marked = metadata.annotations?.['karpenter.sh/do-not-disrupt'] === 'true';
  if (setup.ephemeral || volumes.length + records.length === 0) return marked && 'is marked, but has no lasting data';
  const hasData =
    volumes.some((owner) => isReplica(owner) || owner.spec.claimRef) ||
    records.some(({ spec }) => spec.deletionPolicy === 'Retain');
  return hasData && !marked && 'has data, but no mark';
}
