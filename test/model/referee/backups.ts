// Judges backups, their expiry and restores from them by what the repository holds, and tells their temporary storage
// from users' data. A schedule's `keep` has only `last` here.
import { Label } from '../../../src/api/names.ts';
import type { Json } from '../../lab/api.ts';
import { storageBehind, type Stored } from '../disk.ts';
import type { Run } from '../repository.ts';
import type { Change } from '../store.ts';
import type { World } from '../world.ts';
import { claimsOfUsers, conditionOf, idOf, isTemporary, servesJob } from './facts.ts';
import { isAtWork } from './restores.ts';

/** By a claim's UID: the writes that its storage held at one time. */
type Instant = Map<string, string[]>;

const snapshotsOf = ({ id, parts }: Run) => [...parts.map((part) => part.id), ...(id ? [id] : [])];
const isWhole = (run: Run, snapshots: { id: string }[]) =>
  run.id !== undefined && snapshotsOf(run).every((id) => snapshots.some((snapshot) => snapshot.id === id));
const hasAll = (writes: string[] | undefined, wanted: string[]) => wanted.every((write) => writes?.includes(write));

export class Backups {
  readonly #world: World;
  /** Each state that the claims' data has been in, the present one last. */
  readonly #instants: Instant[] = [new Map()];
  /** By the UID of a user's claim: the storage that it was last bound to. */
  readonly #storage = new Map<string, string>();
  /** By the UID of a LocalBackup: that object as it was planned, and the index of the instant that was present then. */
  readonly #plans = new Map<string, { backup: Json; from: number }>();
  /** By the UID of a schedule: its name, and the fewest backups that it has ever been told to keep. */
  readonly #schedules = new Map<string, { name: string; leastKept: number }>();
  /** The storage that a user's claim has been bound to, or that a restore has committed to giving one. */
  readonly #handedOver = new Set<string>();
  readonly #everBound = new Set<string>();
  /** A user has changed or named something that serves a Job, so its storage may rightly be kept. */
  #meddled = false;

  constructor(world: World) {
    this.#world = world;
  }

  observe(change: Change) {
    const { object, previous, gone, author } = change;
    const { kind, metadata, spec, status } = object;
    if (!this.#world.setup.jobs) return;
    if (author === 'user') this.#meddled ||= this.#isMeddling(change);
    if (kind === 'LocalSnapshotSchedule') {
      const leastKept = Math.min(spec.backup.keep.last, this.#schedules.get(metadata.uid)?.leastKept ?? Infinity);
      this.#schedules.set(metadata.uid, { name: metadata.name, leastKept });
    }
    if (gone || !previous) return;
    if (kind === 'PersistentVolume' && status.phase === 'Bound') this.#bound(object);
    if (kind === 'LocalBackup' && status.claims && !previous.status.claims)
      this.#plans.set(metadata.uid, { backup: object, from: this.#instants.length - 1 });
    if ((kind === 'LocalBackup' || spec?.backup) && status?.completionTime && !previous.status.completionTime)
      this.#judgeFailure(object);
    if (kind === 'LocalBackup' && status.completionTime && !previous.status.completionTime) this.#judgeEnd(object);
    if (kind === 'LocalRestore' && spec.backup && status.committed && !previous.status.committed)
      this.#judgeCommit(object);
  }

  /** Call it whenever the data of a claim may have changed. */
  noteInstant() {
    const instant = new Map(this.#instants.at(-1));
    for (const [uid, id] of this.#storage) instant.set(uid, this.#writesIn(id) ?? instant.get(uid) ?? []);
    this.#instants.push(instant);
  }

  /** Whether the storage was made for a Job, and has never been anything else. Only that may go without a user's wish. */
  isScratch(stored: Stored | undefined): boolean {
    if (!stored || !this.#world.setup.jobs || this.#handedOver.has(idOf(stored))) return false;
    // Storage has the UID of its first owner as its key.
    return [stored.key, stored.owner.uid].every((uid) => isTemporary(this.#world.referee.wishes.of(uid)!.volume));
  }

  /** Whether a restore has committed to giving a claim this storage, which it has filled, and no claim has it yet. */
  isBeingHandedOver(id: string): boolean {
    return this.#handedOver.has(id) && !this.#everBound.has(id);
  }

  /** A Job has written the last snapshot of this run. So it counts, whatever becomes of its LocalBackup. */
  written(run: Run) {
    const { referee, jobs } = this.#world;
    const { madeFor, task, parts } = run;
    if (referee.wasRewound) return;
    const { backup, from } = this.#plans.get(madeFor)!;
    const it = `the backup of LocalBackup ${backup.metadata.name}`;
    if (!isWhole(run, jobs.repository.snapshots)) return referee.report(`${it} has lost a claim while it was made`);
    const read = task.claims.map(({ record, uid }, at) => ({ ...record, uid, writes: parts[at]!.writes.join() }));
    const instants = this.#instants.slice(from);
    const shows = (instant: Instant, { uid, writes }: (typeof read)[number]) => instant.get(uid)?.join() === writes;
    for (const name of backup.spec.claimNames) {
      const claim = read.find((each) => each.name === name);
      if (!claim || !instants.some((instant) => shows(instant, claim)))
        return referee.report(`${it} lacks the data that claim ${name} had`);
    }
    if (!instants.some((instant) => read.every((claim) => claim.live || shows(instant, claim))))
      referee.report(`${it} is not of a single instant`);
  }

  /** A restore's survey has chosen this backup. */
  chosen(id: string) {
    const { referee, jobs } = this.#world;
    const run = jobs.repository.runOf(id);
    if (!run || !isWhole(run, jobs.repository.snapshots)) referee.report(`a restore takes ${id}, which is not whole`);
  }

  /** A schedule's Job is about to forget these snapshots. It cannot know what has been removed since its listing. */
  forgetting(ids: string[], scheduleUID: string, listed: { id: string }[]) {
    const { referee, jobs } = this.#world;
    const { runs, snapshots } = jobs.repository;
    const { name, leastKept } = this.#schedules.get(scheduleUID)!;
    const isOwn = ({ madeFor }: Run) => this.#plans.get(madeFor)!.backup.metadata.labels?.[Label.schedule] === name;
    const left = [...listed, ...snapshots].filter(({ id }) => !ids.includes(id));
    for (const [index, run] of runs.entries()) {
      if (!snapshotsOf(run).some((id) => ids.includes(id))) continue;
      if (!isOwn(run)) referee.report(`schedule ${name} forgets a backup that it has not made`);
      const isGood = isWhole(run, snapshots);
      referee.reached.add(isGood ? 'backup expired' : 'remains of a backup forgotten');
      if (!isGood || referee.wasRewound) continue;
      const later = runs.slice(index + 1).filter((other) => isOwn(other) && isWhole(other, left));
      for (const { uid, record } of run.task.claims) {
        const { length } = later.filter(({ task }) => task.claims.some((claim) => claim.uid === uid));
        if (length < leastKept)
          referee.report(`a backup of claim ${record.name} expired, with only ${length} good ones after it`);
      }
    }
  }

  /** A restore's Job writes to this storage. */
  overwriting(id: string) {
    const { referee } = this.#world;
    if (!this.isScratch(this.#world.stored(id)) && !referee.wasRewound)
      referee.report(`a Job has overwritten ${id}, which is a user's`);
  }

  /** Temporary storage must always have an owner or a record, like any other. Where nothing is in doubt, it must be gone. */
  checkAtRest() {
    const { referee, store, pool, allStored } = this.#world;
    if (!referee.calm || this.#meddled || pool.spec.holdDeletion || store.list('LocalRestore').some(isAtWork)) return;
    for (const stored of allStored.filter((each) => this.isScratch(each)))
      referee.report(`${idOf(stored)} is kept, though it only served a Job`);
  }

  #writesIn(id: string): string[] | undefined {
    return this.#world.stored(id)?.data?.writes;
  }

  #isMeddling({ object, gone }: Change): boolean {
    const { kind, metadata, spec } = object;
    if (kind === 'LocalVolume') return isTemporary(object) || this.isScratch(this.#world.stored(spec.volumeID));
    if (kind === 'PersistentVolumeClaim') {
      const named = this.#world.store.get('LocalVolume', spec.volumeName);
      return servesJob(object) || (named !== undefined && isTemporary(named));
    }
    if (kind === 'PersistentVolume') return this.isScratch(this.#world.stored(storageBehind(spec)));
    if (kind === 'LeakedVolume') return this.isScratch(this.#world.stored(spec.volumeID));
    return kind === 'LocalRestore' && gone && metadata.finalizers?.length > 0;
  }

  #bound({ spec }: Json) {
    const [id, uid] = [storageBehind(spec), spec.claimRef?.uid];
    if (this.#storage.get(uid) === id) return;
    if (!claimsOfUsers(this.#world.store).some(({ metadata }) => metadata.uid === uid)) return;
    this.#judgeBinding(uid, id);
    this.#handedOver.add(id);
    this.#everBound.add(id);
    this.#storage.set(uid, id);
    this.noteInstant();
  }

  /** A claim that is being restored gets the data that it had, or that of its backup. */
  #judgeBinding(claimUID: string, id: string) {
    const { store, referee, jobs } = this.#world;
    const [has, had] = [this.#writesIn(id), this.#instants.at(-1)!.get(claimUID)];
    if (!has || (had && hasAll(has, had)) || referee.wasRewound) return;
    const entries = store
      .list('LocalRestore')
      .filter(isAtWork)
      .flatMap(({ status }) => status.claims.filter((entry) => entry.claimUID === claimUID));
    const isAsAsked = ({ name, backup }: Json) => !backup || hasAll(has, jobs.repository.writesOf(backup.id, name));
    if (entries.length > 0 && !entries.some(isAsAsked))
      referee.report(`claim ${entries[0].name} gets ${id}, which has neither its old data nor that of its backup`);
  }

  #judgeEnd(backup: Json) {
    const { referee, jobs } = this.#world;
    const { metadata, status } = backup;
    referee.reached.add(`backup ${conditionOf(backup, 'Complete').reason}`);
    if (status.phase !== 'Succeeded' || referee.wasRewound) return;
    if (metadata.labels?.[Label.schedule]) referee.reached.add('backed up on a schedule');
    if (jobs.repository.runOf(status.id)?.madeFor !== metadata.uid)
      referee.report(`LocalBackup ${metadata.name} has succeeded, but the repository has no run of it`);
  }

  #judgeFailure(object: Json) {
    const { referee } = this.#world;
    if (conditionOf(object, 'Complete').reason === 'TargetLost' && referee.calm && !this.#meddled)
      referee.report(`${object.kind} ${object.metadata.name} has lost a temporary volume that no user touched`);
  }

  #judgeCommit({ metadata, status }: Json) {
    const { referee, jobs } = this.#world;
    for (const { name, volumeID, backup } of status.claims) {
      this.#handedOver.add(volumeID);
      const has = this.#writesIn(volumeID);
      // No restore can notice that a user has purged its storage just before the commit.
      if (has && !hasAll(has, jobs.repository.writesOf(backup.id, name)))
        referee.report(`restore ${metadata.name} gives claim ${name} storage that lacks the data of its backup`);
    }
  }
}
