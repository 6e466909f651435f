// Raises the request of a claim that is filling up. From there it grows as if a user had asked, so quotas apply.
import { fails, type Finding } from '../../api/conditions.ts';
import type { LocalVolume } from '../../api/local-volume.ts';
import { Annotation } from '../../api/names.ts';
import { isDeleting } from '../../api/owner.ts';
import { describeBytes, toBytes, toQuantity } from '../../api/quantity.ts';
import { GROW_AT_PERCENT, wantsToGrow } from '../../api/usage.ts';
import { ceilingOf, type Ceiling } from '../../binding/ceiling.ts';
import { classNameOf } from '../../binding/request.ts';
import { refusalOf } from '../../kube/errors.ts';
import { claims, type Claim } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import { requestedBytes } from '../provisioner/placement.ts';

const GROWTH = 1.25;
const MIB = 2 ** 20;
/** A filesystem that was last sized for less than this share of its volume has yet to follow the last growth. */
const FOLLOWED_SHARE = 0.9;

function ceilingFor({ view }: Context, volume: LocalVolume, claim: Claim): Ceiling | undefined {
  const canGrow = volume.spec.volumeMode === 'Filesystem' && !volume.spec.disk;
  return canGrow ? ceilingOf(claim, view.classes.get(classNameOf(claim))) : undefined;
}

/** Returns the volume's `status.growUpTo`, which makes its agent measure it often. */
export function growUpToOf(context: Context, volume: LocalVolume, claim: Claim | undefined): string | null {
  const ceiling = claim && ceilingFor(context, volume, claim);
  return ceiling && 'bytes' in ceiling ? toQuantity(ceiling.bytes) : null;
}

/** Returns the request that a claim of this volume is to have, 'AtCeiling', or undefined if it need not grow now. */
export function nextRequest({ spec, status }: LocalVolume, requestBytes: number): number | 'AtCeiling' | undefined {
  const { growUpTo, usage, capacity = '0', move, phase } = status ?? {};
  const [allocated, filesystem] = [toBytes(capacity), usage?.filesystem];
  if (!growUpTo || !filesystem || !wantsToGrow(filesystem) || move || phase !== 'Ready') return undefined;
  const isGrowing = Math.max(requestBytes, toBytes(spec.size)) > allocated;
  if (isGrowing || filesystem.volumeBytes < allocated * FOLLOWED_SHARE) return undefined;
  const wanted = Math.min(Math.ceil((allocated * GROWTH) / MIB) * MIB, toBytes(growUpTo));
  return wanted > allocated ? wanted : 'AtCeiling';
}

/** Grows the claim if that is due. Returns the claim as it then is, and what its users should know, if anything. */
export async function autoGrow(
  context: Context,
  volume: LocalVolume,
  claim: Claim,
): Promise<{ claim: Claim; warning?: Finding }> {
  const ceiling = ceilingFor(context, volume, claim);
  if (ceiling && 'problem' in ceiling)
    return { claim, warning: fails('GrowthRefused', `It does not grow by itself. ${ceiling.problem}`) };
  const next = isDeleting(claim) ? undefined : nextRequest(volume, requestedBytes(claim));
  if (!ceiling || !next) return { claim };
  const full = `It is over ${GROW_AT_PERCENT}% full`;
  if (next === 'AtCeiling') {
    const advice = `Delete files, or raise that with the annotation ${Annotation.growUpTo}.`;
    const message = `${full}, and has reached its ceiling of ${describeBytes(ceiling.bytes)}. ${advice}`;
    return { claim, warning: fails('AtCeiling', message) };
  }
  const storage = toQuantity(next);
  try {
    const grown = await context.client.patch(claims, claim, { spec: { resources: { requests: { storage } } } });
    context.events.normal(claim, 'Growing', `${full}, so its request is raised to ${storage}.`);
    return { claim: grown };
  } catch (error) {
    const message = `${full}, and raising its request to ${storage} was refused: ${refusalOf(error)}`;
    return { claim, warning: fails('GrowthRefused', message) };
  }
}
