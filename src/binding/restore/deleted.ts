// Plans a restore of deleted claims and snapshots.
import { findCondition } from '../../api/conditions.ts';
import { keyOfRecord } from '../../api/data-key.ts';
import type { LeakedVolume } from '../../api/leaked-volume.ts';
import { deletionDelayMs } from '../../api/local-pool.ts';
import type { LocalSnapshot } from '../../api/local-snapshot.ts';
import { isEnlisted, isLostOrOrphaned, type LocalVolume } from '../../api/local-volume.ts';
import { Annotation } from '../../api/names.ts';
import { isDeleting, isReleased } from '../../api/owner.ts';
import { provisionedClaimUID, seenClaimUID } from '../claims.ts';
import { seenReclaimPolicy } from '../policy-facts.ts';
import { claimOrigin, describeOrigin, originOf, recordLines, type Origin } from '../records.ts';
import { volumeSnapshotOf } from '../snapshot-content.ts';
import { choose, describeKept, HAND_OVER_ADVICE, isKept, takesAll, type Choice, type Deleted } from './choose.ts';
import { planClaims, type Plan, type Source } from './claims.ts';
import { Obstacle, type Inventory } from './inventory.ts';

export function planUndelete(inventory: Inventory, deleted: Deleted, replace: boolean): Plan {
  requireSettled(inventory, deleted);
  const isAll = takesAll(deleted);
  const choices = choose(inventory, deleted);
  if (!isAll) requireEach(choices);
  // A database must not come back in part. A snapshot with several records need not hold up the claims, though.
  const ambiguous = choices.filter(({ action, origin }) => action === 'Ask' && (origin.kind === 'claim' || !isAll));
  if (ambiguous.length > 0) throw new Obstacle('SourceAmbiguous', askForRecords(inventory, ambiguous));
  const leftOut = [
    ...(isAll ? leftOutOfAll(inventory, choices) : []),
    ...choices.flatMap((choice) => otherRecords(inventory, choice)),
  ];
  if (choices.every(({ action }) => action === 'Refuse' || action === 'Ask')) {
    const nothing = `Nothing of namespace ${inventory.namespace} can be undeleted.`;
    throw new Obstacle('SourceNotFound', [nothing, ...(leftOut.length > 0 ? leftOut : [HAND_OVER_ADVICE])].join('\n'));
  }

  const chosen = choices.filter((choice) => choice.action === 'Undelete');
  const ofKind = (kind: Origin['kind']) => chosen.filter(({ origin }) => origin.kind === kind);
  const sources = ofKind('claim').map(({ origin, record }) => sourceOf(origin.name, record));
  const plan = planClaims(inventory, sources, replace);
  const snapshots = ofKind('snapshot').map(({ origin: { name }, record }) => {
    const recordName = record.metadata.name;
    const other = inventory.taken.get(recordName);
    if (other) throw new Obstacle('ClaimBusy', `LocalRestore ${other} is bringing back snapshot ${name}.`);
    return { name, recordName, volumeID: record.spec.volumeID, key: keyOfRecord(record) };
  });
  return { ...plan, snapshots, warnings: [...leftOut, ...plan.warnings] };
}

function sourceOf(name: string, record: LeakedVolume): Source {
  const { metadata, spec } = record;
  const { nodeName, poolName, volumeID, volumeMode = 'Filesystem' } = spec;
  const entry = { name, source: `record ${metadata.name}`, dataTime: metadata.creationTimestamp, nodeName, poolName };
  return { entry: { ...entry, recordName: metadata.name, volumeID, key: keyOfRecord(record) }, volumeMode, record };
}

/** People undelete seconds after the mistake. To go on before all is on record would bring back only part of the data. */
function requireSettled(inventory: Inventory, deleted: Deleted): void {
  const { namespace } = inventory;
  const picked = (deleted.recordNames ?? []).flatMap((name) => inventory.record(name) ?? []).map(originOf);
  const wanted = new Set([
    ...(deleted.claimNames ?? []).map((name) => describeOrigin({ kind: 'claim', namespace, name })),
    ...(deleted.snapshotNames ?? []).map((name) => describeOrigin({ kind: 'snapshot', namespace, name })),
    ...picked.flatMap((origin) => (origin ? describeOrigin(origin) : [])),
  ]);
  const isWanted = (origin?: Origin) => origin && (takesAll(deleted) || wanted.has(describeOrigin(origin)));
  const volumes = inventory.volumes.filter((each) => isVolumeLeaving(inventory, each) && isWanted(claimOrigin(each)));
  const stuck = volumes.find((volume) => isEnlisted(volume) && isLostOrOrphaned(volume) && !isDeleting(volume));
  if (stuck) {
    const cause = `Claim ${namespace}/${stuck.spec.claimRef?.name ?? ''} was deleted during a switch, which cannot end.`;
    const state = `LocalVolume ${stuck.metadata.name}: ${findCondition(stuck, 'Ready')?.message ?? ''}`;
    throw new Obstacle('ClaimBusy', `${cause} ${state}`);
  }
  const leaving = [
    ...volumes.map(claimOrigin),
    ...inventory.snapshots
      .filter((snapshot) => isSnapshotLeaving(inventory, snapshot))
      .map((each): Origin => ({ kind: 'snapshot', namespace, name: (volumeSnapshotOf(each) ?? each.metadata).name })),
  ].find(isWanted);
  if (!leaving) return;
  const end = leaving.kind === 'claim' ? ', which ends once no pod uses it' : '';
  throw new Obstacle('WaitingForDeletion', `The ${describeOrigin(leaving)} is still being deleted${end}.`);
}

function isSnapshotLeaving({ cluster }: Inventory, snapshot: LocalSnapshot): boolean {
  const isGoing = isDeleting(snapshot) || snapshot.metadata.annotations?.[Annotation.contentDeleted] !== undefined;
  return isGoing && !isReleased(snapshot) && deletionDelayMs(cluster.pools.get(snapshot.spec.poolName ?? '')) > 0;
}

function isVolumeLeaving(inventory: Inventory, volume: LocalVolume): boolean {
  const pool = inventory.cluster.pools.get(volume.spec.poolName);
  const { name = '', uid } = volume.spec.claimRef ?? {};
  const claim = inventory.claim(name);
  const claimStays = claim !== undefined && claim.metadata.uid === uid && !isDeleting(claim);
  if (claimStays || deletionDelayMs(pool) === 0 || isReleased(volume)) return false;
  // A lost volume whose switch was called off has no PV, and so is never reclaimed.
  if (volume.status?.move && !isEnlisted(volume)) return isDeleting(volume);
  const served = uid !== undefined && [provisionedClaimUID(volume), seenClaimUID(volume)].includes(uid);
  return isDeleting(volume) || (served && seenReclaimPolicy(volume) === 'Delete' && !pool?.spec.holdDeletion);
}

function requireEach(choices: Choice[]): void {
  const seen = new Set<string>();
  for (const choice of choices) {
    const it = describeOrigin(choice.origin);
    if (choice.action === 'Refuse')
      throw new Obstacle('SourceNotFound', `The ${it} cannot be undeleted: ${choice.cause}.`);
    if (seen.has(it)) throw new Obstacle('SourceAmbiguous', `Two records of ${it} are named. Name one.`);
    seen.add(it);
  }
}

function askForRecords({ now }: Inventory, ambiguous: Choice[]): string {
  const lists = ambiguous.flatMap((choice) =>
    choice.action === 'Ask' ? [`Of ${describeOrigin(choice.origin)}:`, ...recordLines(choice.records, now)] : [],
  );
  return [
    'Several records have the same name, and the newest may be a blank one that was made later.',
    'Name those that you want, as arguments of undelete or in deleted.recordNames. Then go on with any others.',
    ...lists,
  ].join('\n');
}

/** Names the records of the same name that this run does not take, so that none is purged unseen. */
function otherRecords(inventory: Inventory, choice: Choice): string[] {
  if (choice.action === 'Refuse') return [];
  const taken = choice.action === 'Undelete' ? choice.record : undefined;
  const others = inventory.recordsOf(choice.origin).filter((record) => record !== taken);
  const heading = `Left out: ${choice.action === 'Ask' ? 'several' : 'other'} records of ${describeOrigin(choice.origin)}. To take one, name it:`;
  return others.length > 0 ? [[heading, ...recordLines(others, inventory.now)].join('\n')] : [];
}

function leftOutOfAll(inventory: Inventory, choices: Choice[]): string[] {
  const refused = choices.flatMap((choice) =>
    choice.action === 'Refuse' ? `Left out: ${describeOrigin(choice.origin)}: ${choice.cause}` : [],
  );
  const chosen = new Set(choices.filter(({ origin }) => origin.kind === 'claim').map(({ origin }) => origin.name));
  const kept = inventory.volumes
    .filter((volume) => isKept(inventory, volume) && !chosen.has(volume.spec.claimRef?.name ?? ''))
    .map((it) => `Left out: claim ${inventory.namespace}/${it.spec.claimRef?.name ?? ''}: ${describeKept(it)}`);
  return [...refused, ...kept];
}
