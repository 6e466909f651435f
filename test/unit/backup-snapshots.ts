// Builds what a repository lists, for the tests of the decisions that go by that.
import type { Snapshot } from '../../src/job/catalog.ts';

/** The start of this day of 2030. A fraction gives a time of that day. */
export const day = (number: number) => Date.UTC(2030, 0, 0) + number * 86_400_000;

interface Origin {
  namespace?: string;
  /** Null for a backup made by hand. */
  schedule?: string | null;
  /** The day on which the claims' data began. */
  since?: number;
}

/**
 * Returns the snapshots of a whole backup: `ID/CLAIM` for each claim, and then `ID` for the manifests. A claim is given by
 * its UID, which is its name and perhaps a suffix, as in `data#2`.
 */
export function backup(id: string, onDay: number, claimUIDs = ['data'], origin: Origin = {}): Snapshot[] {
  const { namespace: hostname = 'db', schedule = 'nightly', since = 0 } = origin;
  const snapshot = (id: string, path: string, tags: Snapshot['tags']) => ({
    ...{ id, time: day(onDay), hostname, paths: [path] },
    tags: { ...(schedule && { schedule }), ...tags },
  });
  const parts = claimUIDs.map((uid) => {
    const [name] = uid.split('#');
    const tags = { run: id, 'claim-uid': uid, since: new Date(day(since)).toISOString() };
    return snapshot(`${id}/${name}`, `/data/${name}`, tags);
  });
  return [...parts, snapshot(id, '/claims.json', { run: id, parts: String(parts.length) })];
}

export const without = (id: string, snapshots: Snapshot[]) => snapshots.filter((snapshot) => snapshot.id !== id);

/** What a run leaves that has failed before its manifests were written. */
export const unfinished: typeof backup = (id, ...rest) => without(id, backup(id, ...rest));

/** A snapshot that plain restic has made of a claim. */
export const plain = (id: string, onDay: number, hostname = 'data'): Snapshot[] => [
  { id, time: day(onDay), hostname, paths: ['/data'], tags: {} },
];
