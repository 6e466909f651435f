// What protects each claim's data: RAID, snapshots, a backup, or nothing.
import { findCondition } from '../../api/conditions.ts';
import { age } from '../../api/duration.ts';
import { lastGoodBackup, type LocalBackup } from '../../api/local-backup.ts';
import type { LocalSnapshot } from '../../api/local-snapshot.ts';
import type { LocalVolume } from '../../api/local-volume.ts';
import { isDeleting } from '../../api/owner.ts';
import { isGenericEphemeral } from '../../binding/claim-copy.ts';
import { keyOf, type Claim } from '../../kube/types.ts';
import { isTemporaryClaim } from '../shared/backups.ts';
import { nameOfClaim } from '../shared/claims.ts';
import type { Style } from '../shared/terminal.ts';
import { count, table } from '../shared/text.ts';

/** `volumes` and `backups` are undefined if the user may not read them. */
interface Facts {
  claims: Claim[];
  snapshots: LocalSnapshot[];
  volumes?: LocalVolume[];
  backups?: LocalBackup[];
}

export type Protection = ReturnType<typeof summarizeProtection>;

const MOST_ROWS = 50;

export function summarizeProtection(facts: Facts, now: number) {
  const claims = protectionByClaim(facts, now);
  const having = (means: string) => claims.filter(({ protectedBy }) => protectedBy.includes(means)).length;
  return {
    counts: {
      ...{ raid: having('RAID'), snapshots: having('Snapshots'), backup: having('Backup') },
      nothing: claims.filter(({ protectedBy }) => protectedBy.length === 0).length,
    },
    unchecked: [!facts.volumes && 'RAID', !facts.backups && 'Backup'].filter((means) => means !== false),
    claims,
  };
}

function protectionByClaim({ claims, snapshots, volumes, backups = [] }: Facts, now: number) {
  const volumesByName = new Map(volumes?.map((volume) => [volume.metadata.name, volume]));
  const volumeOf = ({ metadata, spec }: Claim) => {
    const volume = volumesByName.get(spec.volumeName ?? '');
    return volume?.spec.claimRef?.uid === metadata.uid ? volume : undefined;
  };
  // A snapshot or a backup of an earlier claim of the same name has none of this claim's data, so both go by UID.
  const snapshotsOf = Map.groupBy(
    snapshots.filter((snapshot) => snapshot.status?.phase === 'Ready' && !isDeleting(snapshot)),
    ({ metadata, spec, status }) => status?.request?.claimUID ?? keyOf({ ...metadata, name: spec.claimName }),
  );
  const backupsOf = Map.groupBy(
    backups.flatMap((backup) => backup.status?.claims?.map(({ uid }) => ({ uid, backup })) ?? []),
    ({ uid }) => uid,
  );
  const hasData = (claim: Claim) => (volumes ? volumeOf(claim) : (claim.status?.phase ?? 'Pending') !== 'Pending');
  return claims
    .filter((claim) => hasData(claim) && !isTemporaryClaim(claim) && !isGenericEphemeral(claim))
    .map((claim) => {
      const { metadata } = claim;
      const raid = raidStateOf(volumeOf(claim));
      const taken = [metadata.uid, keyOf(metadata)].flatMap((key) => snapshotsOf.get(key) ?? []).length;
      const last = lastGoodBackup(backupsOf.get(metadata.uid)?.map(({ backup }) => backup) ?? [], metadata);
      const { id, dataTime } = last?.status ?? {};
      const backup = dataTime ? { id, dataTime, age: age(dataTime, now) } : undefined;
      const means = [raid === 'Redundant' && 'RAID', taken > 0 && 'Snapshots', backup && 'Backup'];
      const protectedBy = means.filter((each) => typeof each === 'string');
      return { ...nameOfClaim(claim), protectedBy, raid, snapshots: taken, backup };
    });
}

/** Only the state Redundant says that the volume would outlive a disk. */
function raidStateOf(volume: LocalVolume | undefined): string | undefined {
  const degraded = volume && findCondition(volume, 'Degraded');
  return degraded?.status === 'Unknown' ? undefined : degraded?.reason;
}

const describeNothing = ({ unchecked }: Protection) => (unchecked.length > 0 ? 'nothing that you may see' : 'nothing');

/** The row for the totals of `status`. Its length does not depend on the number of claims. */
export function protectionTotals(protection: Protection): string[][] {
  const { counts, claims } = protection;
  if (claims.length === 0) return [];
  const backups = claims.flatMap(({ backup }) => backup ?? []);
  const [oldest] = backups.sort((first, second) => first.dataTime.localeCompare(second.dataTime));
  const parts = [
    counts.raid > 0 && `${counts.raid} by RAID`,
    counts.snapshots > 0 && `${counts.snapshots} by snapshots`,
    oldest && `${counts.backup} by a backup (at most ${oldest.age} old)`,
    counts.nothing > 0 && `${counts.nothing} by ${describeNothing(protection)}`,
  ];
  return [['Protected:', `of ${count(claims.length, 'claim')}, ${parts.filter(Boolean).join(', ')}`]];
}

/** A row for each claim of one namespace, the least protected first, and a blank line. */
export function protectionLines(protection: Protection, style: Style): string[] {
  const { claims } = protection;
  if (claims.length === 0) return [];
  const rows = claims
    .toSorted((first, second) => first.protectedBy.length - second.protectedBy.length)
    .slice(0, MOST_ROWS)
    .map(({ protectedBy, raid, snapshots, backup, ...name }) => {
      const means = [
        protectedBy.includes('RAID') && 'RAID',
        snapshots > 0 && count(snapshots, 'snapshot'),
        backup && `backup ${backup.id ?? ''} (${backup.age} old)`,
      ].filter(Boolean);
      const flaw = raid && !protectedBy.includes('RAID') ? `; its RAID says ${raid}` : '';
      return [keyOf(name), (means.join(', ') || style.warn(describeNothing(protection))) + flaw];
    });
  const more = claims.length > MOST_ROWS ? [`and ${claims.length - MOST_ROWS} more, which -o yaml lists`] : [];
  return [...table([['CLAIM', 'PROTECTED BY'], ...rows]), ...more, ''];
}
