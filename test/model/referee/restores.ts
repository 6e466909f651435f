// Judges restores by what a pod gets: the old data or the new, never a mix or a blank, once, and only its namespace's.
import { Annotation } from '../../../src/api/names.ts';
import type { Json } from '../../lab/api.ts';
import { storageBehind } from '../disk.ts';
import type { Change } from '../store.ts';
import type { World } from '../world.ts';
import { isHeldByStuckPod } from './backup-progress.ts';
import { conditionOf, isDeleting, isFinalized, isStrip } from './facts.ts';

export const isAtWork = ({ status }: Json) => status.phase === 'Preparing' || status.phase === 'Switching';

export class Restores {
  readonly #world: World;
  /** By its UID: each restore that has committed, as it was then, until something else changes one of its claims. */
  readonly #committed = new Map<string, Json>();
  /** By a volume's UID: the names and sources of the restores that have switched it. */
  readonly #switchedBy = new Map<string, string[]>();
  /** The storage that was last used in an earlier namespace of the name. */
  readonly #ofFormerTenants = new Set<string>();
  readonly #used = new Set<string>();
  /** The storage that some restore has asked for, which calls its purge off for good. */
  readonly askedFor = new Set<string>();

  constructor(world: World) {
    this.#world = world;
  }

  observe(change: Change) {
    const { object, previous, gone, author } = change;
    const { kind, metadata, spec, status } = object;
    if (kind === 'Namespace' && gone) for (const id of this.#used) this.#ofFormerTenants.add(id);
    if (kind === 'PersistentVolume' && status.phase === 'Bound') {
      this.#used.add(storageBehind(spec));
      this.#ofFormerTenants.delete(storageBehind(spec));
    }
    // A restore that is forced away between its commit and its orders cannot give them.
    if (author === 'user' && isStrip(change) && kind !== 'LocalMove') this.#committed.clear();
    if (kind === 'LocalVolume' && previous?.spec.volumeID && previous.spec.volumeID !== spec.volumeID)
      this.#switched(object);
    if (kind !== 'LocalRestore' || !previous || gone) return;
    if (status.conditions) this.#world.referee.reached.add(`restore ${conditionOf(object, 'Complete').reason}`);
    if (status.startTime && !previous.status.startTime) this.#begun(object);
    if (status.committed && !previous.status.committed) this.#committed.set(metadata.uid, object);
    if (status.startTime && status.completionTime && !previous.status.completionTime) this.#judgeEnd(object);
  }

  rewound() {
    this.#committed.clear();
  }

  /** The pod has opened this storage, for the claims of these names. */
  mounted(claimNames: string[], ids: string[]) {
    const { store, referee } = this.#world;
    for (const { metadata, status } of this.#committed.values()) {
      for (const [index, name] of claimNames.entries()) {
        const entry = status.claims.find((each) => each.name === name);
        const isSameClaim = entry && store.get('PersistentVolumeClaim', `db/${name}`)?.metadata.uid === entry.claimUID;
        if (isSameClaim && ids[index] !== entry.volumeID)
          referee.report(`after the commit of restore ${metadata.name}, the pod has ${ids[index]} for claim ${name}`);
      }
    }
  }

  #begun({ spec, status }: Json) {
    const { store, referee } = this.#world;
    const records = [...status.claims, ...status.snapshots].flatMap(
      ({ recordName }) => store.get('LeakedVolume', recordName ?? '') ?? [],
    );
    for (const { volumeID } of [...status.claims, ...status.snapshots]) this.askedFor.add(volumeID);
    const uid = store.get('Namespace', 'db').metadata.uid;
    for (const {
      metadata,
      spec: { volumeID },
    } of records) {
      const isGiven = metadata.annotations?.[Annotation.restoreTo] === uid;
      if (this.#ofFormerTenants.has(volumeID) && !isGiven && !referee.wasRewound)
        referee.report(`${volumeID} goes to a new namespace of its old one's name`);
      if (isGiven) referee.reached.add('handed over');
    }
    if (!spec.replace && status.claims.some(({ action }) => action === 'Replace'))
      referee.report('a restore replaces data, which it was not allowed to');
    // A controller whose cache lacks the newest records cannot choose among them.
    if (spec.deleted && !spec.deleted.recordNames && referee.calm)
      referee.copies.undeleting(records.filter((record) => !record.spec.formerOwner.namespace));
  }

  #switched({ metadata, status: { move } }: Json) {
    const { store, referee, workload } = this.#world;
    for (const [uid, { status }] of this.#committed)
      if (uid !== move.uid && status.claims.some(({ volumeName }) => volumeName === metadata.name))
        this.#committed.delete(uid);
    const restore = move.restore && store.get('LocalRestore', `db/${move.name}`);
    if (restore?.metadata.uid !== move.uid) return;
    if (!restore.status.committed && !referee.wasRewound)
      referee.report(`${metadata.name} was switched before the commit`);
    if (workload.mounts.includes(move.from.volumeID) && referee.calm)
      referee.report(`${metadata.name} was switched while its pod had it open`);
    const { snapshotNames, deleted, backup } = restore.spec;
    const [pair, earlier] = [
      JSON.stringify([move.name, snapshotNames, deleted, backup]),
      this.#switchedBy.get(metadata.uid) ?? [],
    ];
    if (earlier.includes(pair) && !referee.wasRewound) referee.report(`${metadata.name} was rolled back a second time`);
    this.#switchedBy.set(metadata.uid, [...earlier, pair]);
  }

  /** After a success, each claim has all that its source had, and what it had before is on record. */
  #judgeEnd({ metadata, status }: Json) {
    const { store, referee } = this.#world;
    if (status.phase !== 'Succeeded' || !referee.calm) return;
    for (const { name, action, volumeID, snapshot, backup, fromVolumeID, replacedRecord } of status.claims) {
      const source = snapshot ? 'snapshot' : 'record';
      referee.reached.add(`restored: ${action} from a ${backup ? 'backup' : source}`);
      const wanted = this.#world.stored(snapshot?.volumeID ?? volumeID)?.data?.writes ?? [];
      const has = this.#world.stored(volumeID)?.data?.writes ?? [];
      if (!wanted.every((write) => has.includes(write)))
        referee.report(`claim ${name} lacks data of restore ${metadata.name}`);
      const isOnRecord = store.get('LeakedVolume', replacedRecord ?? '')?.spec.volumeID === fromVolumeID;
      if (fromVolumeID && !isOnRecord && !referee.moves.wasTakenOffRecord(fromVolumeID))
        referee.report(`what restore ${metadata.name} has replaced is not on record`);
    }
  }
}

/** Says what is wrong with a restore in a world that is at rest. */
export function unfinishedRestore(world: World, restore: Json) {
  const { store, machines } = world;
  const { phase, claims = [], snapshots = [] } = restore.status;
  const reason = conditionOf(restore, 'Complete')?.reason;
  if (phase !== 'Pending' && !isAtWork(restore))
    return (
      isFinalized(restore) && !isHeldByStuckPod(world, restore.metadata.uid) && 'has ended, but keeps its finalizer'
    );
  if (isDeleting(restore)) return `is stuck in deletion, saying ${reason}`;
  const isAway = machines.some(
    ({ name, agent, disk, disks }) =>
      !agent || !store.get('Node', name) || disks.some((each) => each !== disk && each.volumes.size > 0),
  );
  const isLost = [...claims, ...snapshots].some(
    ({ volumeID }) => volumeID && (world.stored(volumeID)?.fault ?? !world.stored(volumeID)),
  );
  const volumes = store.list('LocalVolume');
  const causes = {
    WaitingForDeletion: [...volumes, ...store.list('LocalSnapshot'), ...store.list('PersistentVolumeClaim')].some(
      isDeleting,
    ),
    ClaimBusy:
      store.list('LocalRestore').some(isAtWork) ||
      volumes.some((volume) => volume.status.move ?? conditionOf(volume, 'Ready')?.status !== 'True'),
    CopyInterrupted: true,
    // A person has attached the same data by hand, just as the restore committed.
    VolumeIDInUse: claims.some(({ volumeID }) => volumes.filter(({ spec }) => spec.volumeID === volumeID).length > 1),
  };
  return !(causes[reason] || ((isAway || isLost) && phase !== 'Pending')) && `is stuck, saying ${reason}`;
}
