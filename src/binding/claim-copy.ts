// A claim is gone by the time that its volume is deleted, so the volume keeps what is needed to make the claim again.
import * as z from 'zod';
import { claimTemplate } from '../api/leaked-volume.ts';
import { MAX_CLAIM_COPY, type LocalVolume } from '../api/local-volume.ts';
import { readStoredJSON } from '../api/stored-json.ts';
import type { Claim } from '../kube/types.ts';

const claimCopy = claimTemplate.extend({ uid: z.string(), genericEphemeral: z.boolean() });

export type ClaimCopy = z.output<typeof claimCopy>;

/** Kubernetes writes these about one binding, and they would mislead it on a new claim. */
const BINDING_ANNOTATION = /^(pv|volume|volume\.beta|volume\.alpha)\.kubernetes\.io\//;

/** Enough for the names of a few labels and annotations, and within what `omitted` may hold. */
const OMITTED_LENGTH = 1000;

/** Kubernetes takes claims that are too large to copy whole. Of those, the largest entries are left out, and named. */
export function copyOfClaim(claim: Claim, mostBytes = MAX_CLAIM_COPY): ClaimCopy {
  const { uid, labels, annotations = {} } = claim.metadata;
  const least = { uid, genericEphemeral: isGenericEphemeral(claim), size: claim.spec.resources?.requests?.storage };
  const own = Object.fromEntries(Object.entries(annotations).filter(([key]) => !BINDING_ANNOTATION.test(key)));
  const whole = { ...least, labels, annotations: own };
  if (storedBytes(whole) <= mostBytes) return whole;

  const kept: Record<'labels' | 'annotations', Record<string, string>> = { labels: {}, annotations: {} };
  const entries = (['labels', 'annotations'] as const).flatMap((field) =>
    Object.entries(whole[field] ?? {}).map(([key, value]) => ({ field, key, value, bytes: storedBytes([key, value]) })),
  );
  let room = mostBytes - storedBytes({ ...least, ...kept, omitted: 'x'.repeat(OMITTED_LENGTH) });
  const omitted: string[] = [];
  for (const { field, key, value, bytes } of entries.sort((first, second) => first.bytes - second.bytes)) {
    room -= bytes;
    if (room >= 0) kept[field][key] = value;
    else omitted.push(key);
  }
  const names = omitted.reverse().join(', ');
  return {
    ...least,
    ...kept,
    omitted: names.length > OMITTED_LENGTH ? `${names.slice(0, OMITTED_LENGTH - 3)}...` : names,
  };
}

export const formatClaimCopy = (claim: Claim) => JSON.stringify(copyOfClaim(claim));

/** The size as JSON in etcd, where the API server writes each of < > & as six bytes. */
function storedBytes(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value).replace(/[<>&]/g, '\\u0000'));
}

/** Returns the copy of the claim that the volume names, if there is one. */
export function readClaimCopy({ spec, status }: LocalVolume): ClaimCopy | undefined {
  const copy = readStoredJSON(claimCopy, status?.claimCopy);
  return copy?.uid === spec.claimRef?.uid ? copy : undefined;
}

/**
 * Whether the claim is a pod's generic ephemeral volume. Such a claim is owned by its pod, and named POD-VOLUME. A
 * StatefulSet that is scaled down can hand a claim to its pod too, but names it TEMPLATE-POD.
 */
export function isGenericEphemeral({ metadata: { name, ownerReferences = [] } }: Claim): boolean {
  const pod = ownerReferences.find(({ kind, controller }) => kind === 'Pod' && controller)?.name;
  return pod !== undefined && name.startsWith(`${pod}-`) && !name.endsWith(`-${pod}`);
}
