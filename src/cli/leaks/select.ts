// Chooses the records that a command lists or changes.
import { isDeletedRecord, successorOf, type LeakedVolume } from '../../api/leaked-volume.ts';
import { localVolumes } from '../../api/local-volume.ts';
import { wasVolumeNamed } from '../../api/owner.ts';
import { describeOrigin, recordLines, tenantOf, type Origin } from '../../binding/records.ts';
import { getEach } from '../shared/cluster.ts';
import { listRestores, withoutHandedOver } from '../shared/restores.ts';
import type { Session } from '../shared/session.ts';
import type { Target } from '../shared/target.ts';
import { findLeak, listLeaks } from './records.ts';

export interface Filter {
  node?: string;
  pool?: string;
  all?: boolean;
  /** Select the records of deleted data, in place of the leaks. */
  deleted?: boolean;
  /** Select only the records of snapshots. */
  snapshots?: boolean;
}

/** A record, and the claim or snapshot whose data it holds. */
interface Entry {
  leak: LeakedVolume;
  origin?: Origin;
}

export async function readRecords({ client }: Session, nodeName?: string): Promise<Entry[]> {
  const leaks = await listLeaks(client, nodeName);
  const unclaimed = leaks.flatMap((leak) => successorOf(leak) ?? []).filter(({ claim, name }) => name && !claim);
  const names = unclaimed.map(({ name }) => ({ name }));
  const volumes = await getEach(client, localVolumes, names);
  return leaks.map((leak) => ({ leak, origin: tenantOf(leak, volumes) }));
}

/** Returns the records that match --node, --pool, --snapshots and -n. */
export async function filterLeaks(session: Session, { node, pool, snapshots }: Filter): Promise<LeakedVolume[]> {
  const [entries, restores] = await Promise.all([readRecords(session, node), listRestores(session.client)]);
  const matching = entries
    .filter(({ origin }) => !snapshots || origin?.kind === 'snapshot')
    .filter(
      ({ leak, origin }) => leak.spec.poolName === (pool ?? leak.spec.poolName) && session.covers(origin?.namespace),
    )
    .map(({ leak }) => leak);
  return withoutHandedOver(matching, restores);
}

/**
 * Selects records by name or by filter. Giving neither is an error, and so is any name that does not exist. A filter
 * takes Deleted records only when asked to, so that a clean-up of leaks never costs anyone an undelete.
 */
export async function selectLeaks(session: Session, targets: Target[], filter: Filter): Promise<LeakedVolume[]> {
  const filtered = Boolean(filter.node ?? filter.pool ?? filter.all ?? filter.deleted);
  if (filter.snapshots && !filtered) throw new Error('--snapshots only narrows --deleted, --node, --pool or --all');
  if (filtered === targets.length > 0) throw new Error('either name the records, or use --node, --pool or --all');
  if (filtered)
    return (await filterLeaks(session, filter)).filter((leak) => isDeletedRecord(leak) === Boolean(filter.deleted));
  const entries = await readRecords(session);
  const chosen = targets.map((target) => recordOf(session, entries, target));
  for (const { leak, origin } of chosen) session.requireCovered(`record ${leak.metadata.name}`, origin?.namespace);
  return [...new Set(chosen.map(({ leak }) => leak))];
}

/** The one record that a target stands for. It never chooses among several. */
export function recordOf({ client, namespace }: Session, entries: Entry[], { kind, name }: Target): Entry {
  const leaks = entries.map(({ leak }) => leak);
  const origin = kind === 'claim' || kind === 'snapshot' ? { kind, namespace, name } : undefined;
  const ofVolume = leaks.filter((leak) => wasVolumeNamed(leak, name));
  const isOfOrigin = (entry: Entry) =>
    origin && entry.origin && describeOrigin(entry.origin) === describeOrigin(origin);
  const ofFormer = origin ? entries.filter(isOfOrigin).map(({ leak }) => leak) : ofVolume;
  const found = kind === 'record' ? [findLeak(leaks, name)] : ofFormer;
  const subject = origin ? describeOrigin(origin) : `LocalVolume ${name}`;
  if (found.length > 1)
    throw new Error([`${subject} has several records, so name one:`, ...recordLines(found, client.now())].join('\n'));
  const entry = entries.find(({ leak }) => leak === found[0]);
  if (!entry) throw new Error(`no data of ${subject} is on record`);
  return entry;
}
