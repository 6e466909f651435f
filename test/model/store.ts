// The API server's rules for versions, generations and finalizers, over a map. Stored objects are never mutated.
import { isDeepStrictEqual } from 'node:util';
import { ApiError } from '../../src/kube/errors.ts';
import { keyOf } from '../../src/kube/types.ts';
import type { Json } from '../lab/api.ts';

const conflict = () => new ApiError('write', 409, { message: 'conflict' });
const timestamp = () => new Date().toISOString().replace(/\.\d+/, '');

function merge(target: Json, patch: Json): Json {
  if (typeof patch !== 'object' || Array.isArray(patch)) return patch;
  const merged = { ...target };
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete merged[key];
    else if (value !== undefined) merged[key] = merge(merged[key], value);
  }
  return merged;
}

export class Store {
  /** By kind, then key. A write replaces its kind's map, so keeping a map is keeping a moment in time. */
  kinds: Record<string, Map<string, Json>> = {};
  version = 0;
  #uids = 0;

  of(kind: string) {
    return this.kinds[kind] ?? new Map<string, Json>();
  }

  get(kind: string, key: string): Json {
    return this.of(kind).get(key);
  }

  list(kind: string): Json[] {
    return [...this.of(kind).values()];
  }

  create(kind: string, draft: Json) {
    if (this.get(kind, keyOf(draft.metadata))) throw conflict();
    const metadata = { uid: `uid-${++this.#uids}`, generation: 1, creationTimestamp: timestamp() };
    const object = merge(merge({ kind }, draft), { metadata });
    if (kind === 'PersistentVolume') object.metadata.finalizers.push('kubernetes.io/pv-protection');
    return this.#put(object);
  }

  /** `seen` is the copy that the writer has read: its UID and version are the preconditions. */
  patch(seen: Json, patch: Json) {
    const current = this.#current(seen);
    const next = merge(current, patch);
    if (isDeepStrictEqual(next, current)) return current;
    const bumped = !isDeepStrictEqual(next.spec, current.spec) || patch.metadata?.deletionTimestamp;
    return this.#put(bumped ? merge(next, { metadata: { generation: current.metadata.generation + 1 } }) : next);
  }

  delete(seen: Json) {
    const current = this.#current(seen);
    return current.metadata.deletionTimestamp
      ? current
      : this.patch(seen, { metadata: { deletionTimestamp: timestamp() } });
  }

  #current({ kind, metadata }: Json) {
    const current = this.get(kind, keyOf(metadata));
    if (!current) throw new ApiError('write', 404, { details: { name: metadata.name } });
    if (current.metadata.uid !== metadata.uid || current.metadata.resourceVersion !== metadata.resourceVersion)
      throw conflict();
    return current;
  }

  #put(object: Json) {
    const stored = merge(object, { metadata: { resourceVersion: String(++this.version) } });
    const objects = new Map(this.of(stored.kind));
    if (stored.metadata.deletionTimestamp && !stored.metadata.finalizers?.length)
      objects.delete(keyOf(stored.metadata));
    else objects.set(keyOf(stored.metadata), stored);
    this.kinds = { ...this.kinds, [stored.kind]: objects };
    return stored;
  }
}

export function matches(object: Json, fieldSelector = '') {
  const [path, value] = fieldSelector.split('=');
  return !path || path.split('.').reduce((parent, field) => parent?.[field], object) === value;
}

/** What Kubernetes' own controllers do for PVs and for claims that name one. */
export function runKubernetes(store: Store) {
  for (let pv of store.list('PersistentVolume')) {
    const ref = pv.spec.claimRef;
    const claim = store.list('PersistentVolumeClaim').find(({ metadata, spec }) => {
      const reserved = !ref || (ref.name === metadata.name && (ref.uid ?? metadata.uid) === metadata.uid);
      return spec.volumeName === pv.metadata.name && reserved;
    });
    const { namespace, name, uid } = claim?.metadata ?? {};
    const unbound = { status: { phase: ref?.uid ? 'Released' : 'Available' } };
    pv = store.patch(
      pv,
      claim ? { spec: { claimRef: { namespace, name, uid } }, status: { phase: 'Bound' } } : unbound,
    );
    if (claim || !pv.metadata.deletionTimestamp) continue;
    store.patch(pv, {
      metadata: { finalizers: pv.metadata.finalizers.filter((each) => !each.startsWith('kubernetes.io')) },
    });
  }
}
