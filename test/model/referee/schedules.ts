// Judges the snapshots that a schedule deletes. Its `keep` has only `last` here; a simulated year covers the other rules.
import { Label } from '../../../src/api/names.ts';
import type { Json } from '../../lab/api.ts';
import type { Process } from '../process.ts';
import type { Change } from '../store.ts';
import type { World } from '../world.ts';
import { isDeleting, isDeletion, isOperator } from './facts.ts';

/** What was so from one moment up to another. */
interface Period {
  object: Json;
  from: number;
  until: number;
}

const isScheduled = ({ kind, metadata }: Json) => kind === 'LocalSnapshot' && metadata.labels?.[Label.schedule];

export class Schedules {
  readonly #world: World;
  /** Each version of each schedule, snapshot and restore. */
  readonly #periods: Period[] = [];

  constructor(world: World) {
    this.#world = world;
  }

  observe(change: Change) {
    const { object, gone, author } = change;
    if (!['LocalSnapshotSchedule', 'LocalSnapshot', 'LocalRestore'].includes(object.kind)) return;
    const { moment, wasRewound, wishes } = this.#world.referee;
    if (object.kind === 'LocalSnapshot' && isDeletion(change) && isOperator(author)) {
      const wish = wishes.of(object.metadata.uid);
      if (wish && isScheduled(object)) wish.letGo = true;
      if (object.spec.volumeID && !wasRewound) this.#judgeExpiry(object, author);
    }
    const last = this.#periods.findLast((period) => period.object.metadata.uid === object.metadata.uid);
    if (last) last.until = Math.min(last.until, moment);
    if (!gone) this.#periods.push({ object, from: moment, until: Infinity });
  }

  #madeAt({ uid }: Json): number {
    return this.#periods.find(({ object }) => object.metadata.uid === uid)!.from;
  }

  /** A deletion is conditional only on the snapshot itself, so all else counts as it was at any time in that pass. */
  #judgeExpiry(snapshot: Json, { workingSince }: Process) {
    const { referee } = this.#world;
    const { name, uid } = snapshot.metadata;
    const seen = this.#periods.filter(({ until }) => until > workingSince).map(({ object }) => object);
    const schedules = seen.filter(({ kind, spec }) => kind === 'LocalSnapshotSchedule' && !spec.suspend);
    if (!isScheduled(snapshot) || schedules.length === 0) return referee.report(`${name} expired under no schedule`);
    referee.reached.add('snapshot expired');

    const isLater = ({ metadata }: Json) => this.#madeAt(metadata) > this.#madeAt(snapshot.metadata);
    const later = seen
      .filter((other) => isScheduled(other) && other.status?.phase === 'Ready' && !isDeleting(other) && isLater(other))
      .filter(({ status }) => status.request?.claimUID === snapshot.status.request?.claimUID);
    const count = new Set(later.map(({ metadata }) => metadata.uid)).size;
    if (schedules.every(({ spec }) => count < spec.keep.last))
      referee.report(`${name} expired, with only ${count} good ones after it`);

    const isNamed = ({ object: { metadata, spec, status }, until }: Period) =>
      until === Infinity &&
      spec.snapshotNames?.includes(name) &&
      status?.phase !== 'Succeeded' &&
      this.#madeAt(metadata) <= workingSince;
    if (this.#periods.some(isNamed)) referee.report(`${name} expired while a restore named it`);

    const takenAt =
      this.#periods.find(({ object }) => object.metadata.uid === uid && object.spec.volumeID)?.from ?? Infinity;
    const isAsAgreed = ({ metadata, spec }: Json) =>
      this.#periods.some(
        ({ object, from }) =>
          from < takenAt && object.metadata.uid === metadata.uid && object.spec.keep.last === spec.keep.last,
      );
    if (schedules.some(isAsAgreed)) return;
    referee.reached.add('snapshot expired under new terms');
    referee.delays.promise(uid);
  }
}
