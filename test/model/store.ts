// The API server's rules for versions, generations and finalizers, over maps. Stored objects are never mutated.
import { ApiError } from '../../src/kube/errors.ts';
import { keyOf } from '../../src/kube/types.ts';
import type { Json } from '../lab/api.ts';
import type { Process } from './process.ts';

export type Author = 'user' | 'kubernetes' | Process;

export interface Change {
  /** For an object that is gone, its last stored state: the write that removed its last finalizer is never stored. */
  object: Json;
  previous?: Json;
  gone: boolean;
  author: Author;
}

export type Backup = ReturnType<Store['backUp']>;

const PROTECTION = {
  PersistentVolume: 'kubernetes.io/pv-protection',
  PersistentVolumeClaim: 'kubernetes.io/pvc-protection',
  // This stands for the grace period, in which the kubelet stops the pod and unmounts its volumes.
  Pod: 'kubernetes.io/kubelet',
};
const LEASE_FIELDS = { 'f:spec': { 'f:renewTime': {} } };
const HAS_GENERATION = /^(Local|Leaked)/;

const conflict = () => new ApiError('write', 409, { message: 'conflict' });

/** Applies a JSON merge patch. It returns the target itself where the patch changes nothing. */
function merge(target: Json, patch: Json): Json {
  if (typeof patch !== 'object') return patch;
  if (Array.isArray(patch)) return target && JSON.stringify(target) === JSON.stringify(patch) ? target : patch;
  let merged = target ?? {};
  for (const key in patch) {
    if (patch[key] === undefined) continue;
    const value = patch[key] === null ? undefined : merge(merged[key], patch[key]);
    if (value === merged[key]) continue;
    if (merged === target) merged = { ...target };
    if (value === undefined) delete merged[key];
    else merged[key] = value;
  }
  return merged;
}

/** Whether the CRD refuses a change of the volume's claimRef at present. */
export const isClaimPinned = ({ spec, status }: Json) =>
  ['Fencing', 'Switching'].includes(status.move?.stage) && spec.claimRef?.uid !== undefined;

/** Repeats the CRD's rules that a move rests on, which the real API server checks as CEL. */
function brokenRule(before: Json, { spec, status }: Json): string | undefined {
  const { stage, to } = before.status.move ?? {};
  const place = ['nodeName', 'poolName', 'volumeID'];
  const isAnnounced = stage === 'Switching' && place.every((field) => spec[field] === to?.[field]);
  if (!isAnnounced && place.some((field) => before.spec[field] && before.spec[field] !== spec[field]))
    return 'the place is immutable';
  if (isClaimPinned(before) && spec.claimRef !== before.spec.claimRef) return 'claimRef cannot change during a switch';
  const disagrees = spec.volumeID && status.volumeID && spec.volumeID !== status.volumeID;
  return disagrees && !status.move ? 'volumeID must agree with the status' : undefined;
}

export class Store {
  /** The API server's own clock. */
  readonly now: () => number;
  version = 0;
  /** Every change since the start or the last restore, from which a watch catches up. */
  changes: Change[] = [];
  readonly observers = new Set<(change: Change) => void>();
  /** The kinds whose CRD is being deleted. */
  readonly terminating = new Set<string>();
  /** The one namespace of users is being deleted, and takes no new objects. */
  isNamespaceTerminating = false;
  #kinds = new Map<string, Map<string, Json>>();
  #uids = 0;

  constructor(now: () => number) {
    this.now = now;
  }

  get(kind: string, key: string): Json {
    return this.#kinds.get(kind)?.get(key);
  }

  list(kind: string): Json[] {
    return [...(this.#kinds.get(kind)?.values() ?? [])];
  }

  create(kind: string, draft: Json, author: Author = 'user') {
    if (this.get(kind, keyOf(draft.metadata))) throw conflict();
    if (this.terminating.has(kind)) throw new ApiError('write', 403, { message: 'its CRD is being deleted' });
    if (this.isNamespaceTerminating && draft.metadata.namespace === 'db')
      throw new ApiError('write', 403, { message: 'its namespace is being deleted' });
    const metadata = {
      uid: `uid${++this.#uids}`,
      creationTimestamp: this.#timestamp(),
      generation: HAS_GENERATION.test(kind) ? 1 : undefined,
      finalizers: PROTECTION[kind] && [...(draft.metadata.finalizers ?? []), PROTECTION[kind]],
    };
    const status =
      ['LocalVolume', 'LocalReplica', 'LocalMove', 'LocalRestore', 'LocalBackup'].includes(kind) || PROTECTION[kind]
        ? { phase: 'Pending' }
        : null;
    return this.#commit(merge(merge({ kind }, draft), { metadata, status }), undefined, author);
  }

  /** `seen` is the copy that the writer has read: its UID and version are the preconditions. */
  patch(seen: Json, patch: Json, author: Author = 'user') {
    const current = this.#current(seen);
    let next = merge(current, patch);
    if (next === current) return current;
    const { deletionTimestamp, finalizers = [], generation } = current.metadata;
    if (deletionTimestamp && next.metadata.finalizers?.some((name) => !finalizers.includes(name)))
      throw new ApiError('write', 422, { message: 'no new finalizers can be added if the object is being deleted' });
    const refusal = current.kind === 'LocalVolume' && brokenRule(current, next);
    if (refusal) throw new ApiError('write', 422, { message: refusal });
    if (generation && (next.spec !== current.spec || next.metadata.deletionTimestamp !== deletionTimestamp))
      next = merge(next, { metadata: { generation: generation + 1 } });
    return this.#commit(next, current, author);
  }

  delete(seen: Json, author: Author = 'user') {
    const { deletionTimestamp = this.#timestamp() } = this.#current(seen).metadata;
    return this.patch(seen, { metadata: { deletionTimestamp } }, author);
  }

  backUp() {
    return { version: this.version, kinds: copyOf(this.#kinds) };
  }

  /** Versions go back too, as they do when etcd is restored without a bump of its revision. */
  restore({ version, kinds }: Backup) {
    this.version = version;
    this.#kinds = copyOf(kinds);
    this.changes = [];
  }

  #timestamp() {
    return new Date(this.now()).toISOString().slice(0, 19) + 'Z';
  }

  #current({ kind, metadata }: Json) {
    const current = this.get(kind, keyOf(metadata));
    if (!current) throw new ApiError('write', 404, { details: { name: metadata.name } });
    if (current.metadata.uid !== metadata.uid || current.metadata.resourceVersion !== metadata.resourceVersion)
      throw conflict();
    return current;
  }

  #commit(next: Json, previous: Json, author: Author) {
    const { kind } = next;
    const gone = Boolean(next.metadata.deletionTimestamp) && !next.metadata.finalizers?.length;
    const last = gone ? previous : next;
    const object = { ...last, metadata: { ...last.metadata, resourceVersion: String(++this.version) } };
    if (kind === 'Lease') object.metadata.managedFields = [{ fieldsV1: LEASE_FIELDS, time: this.#timestamp() }];
    if (!this.#kinds.has(kind)) this.#kinds.set(kind, new Map());
    if (gone) this.#kinds.get(kind)!.delete(keyOf(object.metadata));
    else this.#kinds.get(kind)!.set(keyOf(object.metadata), object);
    const change = { object, previous, gone, author };
    this.changes.push(change);
    for (const observe of this.observers) observe(change);
    return gone ? next : object;
  }
}

function copyOf(kinds: Map<string, Map<string, Json>>) {
  return new Map([...kinds].map(([kind, objects]) => [kind, new Map(objects)]));
}
