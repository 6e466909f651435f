// Which claims a schedule or a backup serves, and which of them are cut together.
import { findCondition } from '../../api/conditions.ts';
import type { LocalPool } from '../../api/local-pool.ts';
import type { LocalSnapshotSchedule } from '../../api/local-snapshot-schedule.ts';
import type { LocalVolume } from '../../api/local-volume.ts';
import { Label } from '../../api/names.ts';
import { isDeleting } from '../../api/owner.ts';
import { matchesSelector } from '../../api/selector.ts';
import { describeProcedure } from '../../api/volume-move.ts';
import { claimNamesOf } from '../../kube/objects.ts';
import type { Claim, Pod } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import { volumeOfClaim } from '../provisioner/source.ts';

/** A claim that can have snapshots, or backups. */
export interface Served {
  name: string;
  claim: Claim;
  volume: LocalVolume;
  pool: LocalPool;
}

export interface Selection {
  served: Served[];
  /** By name: why each of the other selected claims can have none. */
  refused: Map<string, string>;
  /** The selected claims that have no volume yet, and so no data. */
  unbound: string[];
}

/** A generic ephemeral volume goes with its pod, and its snapshots would then never be pushed out. */
const isEphemeral = ({ metadata }: Claim) => metadata.ownerReferences?.some(({ kind }) => kind === 'Pod') ?? false;

/** Says why a volume of this pool cannot be served, if so. */
type RefusalOf = (volume: LocalVolume, pool: LocalPool) => string | undefined;

export function selectClaims(
  context: Context,
  namespace: string,
  selector: LocalSnapshotSchedule['spec']['selector'],
  refusalOf: RefusalOf,
): Selection {
  const isLasting = (claim: Claim) =>
    !isDeleting(claim) && !isEphemeral(claim) && !claim.metadata.labels?.[Label.jobOf];
  const matching = context.view.claimsIn(namespace).filter((claim) => matchesSelector(selector, claim.metadata.labels));
  return sortClaims(context, matching.filter(isLasting), refusalOf);
}

export function sortClaims(context: Context, claims: Claim[], refusalOf: RefusalOf): Selection {
  const selection: Selection = { served: [], refused: new Map(), unbound: [] };
  for (const claim of claims.toSorted((first, second) => first.metadata.name.localeCompare(second.metadata.name))) {
    const { name } = claim.metadata;
    const volume = volumeBehind(context, claim);
    if (typeof volume === 'string') {
      if (claim.status?.phase === 'Bound' || claim.status?.phase === 'Lost') selection.refused.set(name, volume);
      else selection.unbound.push(name);
      continue;
    }
    const pool = context.view.pools.get(volume.spec.poolName);
    const refusal = pool && refusalOf(volume, pool);
    if (pool && !refusal) selection.served.push({ name, claim, volume, pool });
    else selection.refused.set(name, refusal ?? `LocalPool ${volume.spec.poolName} does not exist.`);
  }
  return selection;
}

/** A switch takes the PersistentVolume away for a moment, and the claim is still the volume's then. */
function volumeBehind(context: Context, { metadata, spec }: Claim): LocalVolume | string {
  const named = context.view.volumes.get(spec.volumeName ?? '');
  const isSwitching = named?.status?.move && named.spec.claimRef?.uid === metadata.uid;
  return isSwitching ? named : volumeOfClaim(context, metadata);
}

/** Says why no snapshot of the claim can be taken at present, if none can. */
export function whyNotNow({ heartbeats }: Context, { volume }: Served): string | undefined {
  const { nodeName } = volume.spec;
  if (!heartbeats.isAlive(nodeName)) return `The agent on node ${nodeName} is silent.`;
  const move = volume.status?.move;
  if (move && move.stage !== 'Copying') return `${describeProcedure(move)} is switching its volume.`;
  if (volume.status?.phase === 'Ready') return undefined;
  return `Its volume is not Ready. ${findCondition(volume, 'Ready')?.message ?? ''}`.trim();
}

/**
 * Divides the claims into the groups that are cut at one instant: those that one pod uses. While no pod uses a claim,
 * it stays with those that it was last cut with.
 */
export function groupClaims(served: Served[], pods: Pod[], lastCutWith: (claim: Served) => string[]): Served[][] {
  const ofPods = pods.map(claimNamesOf);
  const inUse = new Set(ofPods.flat());
  const remembered = served
    .filter(({ name }) => !inUse.has(name))
    .map((each) => lastCutWith(each).filter((name) => !inUse.has(name)));
  const groupOf = new Map(served.map((each) => [each.name, [each]]));
  for (const names of [...ofPods, ...remembered]) {
    const joined = [...new Set(names.flatMap((name) => groupOf.get(name) ?? []))];
    for (const { name } of joined) groupOf.set(name, joined);
  }
  return [...new Set(groupOf.values())]
    .flatMap((group) => [...Map.groupBy(group, ({ volume }) => volume.spec.nodeName).values()])
    .map((group) => group.sort((first, second) => first.name.localeCompare(second.name)));
}
