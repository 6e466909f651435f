// A claim is gone by the time that its volume is deleted, so the volume keeps what is needed to make the claim again.
import * as z from 'zod';
import { claimTemplate } from '../api/leaked-volume.ts';
import { MAX_CLAIM_COPY, type LocalVolume } from '../api/local-volume.ts';
import type { Claim } from '../kube/types.ts';

const claimCopy = claimTemplate.extend({ uid: z.string(), genericEphemeral: z.boolean() });

export type ClaimCopy = z.output<typeof claimCopy>;

/** Kubernetes writes these about one binding, and they would mislead it on a new claim. */
const BINDING_ANNOTATION = /^(pv|volume|volume\.beta|volume\.alpha)\.kubernetes\.io\//;

/** Returns the copy as JSON. What would make it too long is left out: first the annotations, then the labels. */
export function formatClaimCopy(claim: Claim): string {
  const { uid, labels, annotations = {} } = claim.metadata;
  const least = { uid, genericEphemeral: isGenericEphemeral(claim), size: claim.spec.resources?.requests?.storage };
  const own = Object.fromEntries(Object.entries(annotations).filter(([key]) => !BINDING_ANNOTATION.test(key)));
  const fuller = [
    { ...least, labels, annotations: own },
    { ...least, labels },
  ].map((copy) => JSON.stringify(copy));
  return fuller.find((text) => text.length <= MAX_CLAIM_COPY) ?? JSON.stringify(least);
}

/** Returns the copy of the claim that the volume names, if there is one. */
export function readClaimCopy({ spec, status }: LocalVolume): ClaimCopy | undefined {
  if (!status?.claimCopy) return undefined;
  try {
    const copy = claimCopy.parse(JSON.parse(status.claimCopy));
    return copy.uid === spec.claimRef?.uid ? copy : undefined;
  } catch {
    return undefined;
  }
}

/**
 * Such a claim is owned by its pod, and named POD-VOLUME. A StatefulSet that is scaled down can hand a claim to its pod
 * too, but names it TEMPLATE-POD.
 */
export function isGenericEphemeral({ metadata: { name, ownerReferences = [] } }: Claim): boolean {
  const pod = ownerReferences.find(({ kind, controller }) => kind === 'Pod' && controller)?.name;
  return pod !== undefined && name.startsWith(`${pod}-`) && !name.endsWith(`-${pod}`);
}
