// A Secret in a claim's namespace is deleted with that namespace. Data that is kept beyond that would have no key.
import { deletionDelayMs, type LocalPool } from '../api/local-pool.ts';
import type { LocalVolumeSpec } from '../api/local-volume.ts';

type KeptData = Pick<LocalVolumeSpec, 'encryption' | 'claimRef' | 'deletionPolicy'>;

/** Names the setting by which the data would outlive its key if the claim's namespace were deleted, if there is one. */
export function whatOutlivesKey(data: KeptData, pool: LocalPool | undefined): string | undefined {
  const { encryption, claimRef, deletionPolicy } = data;
  if (!encryption || encryption.secretRef.namespace !== claimRef?.namespace) return undefined;
  if (deletionPolicy === 'Retain') return 'the policy Retain';
  return pool && deletionDelayMs(pool) > 0 ? `the deletionDelay of pool ${pool.metadata.name}` : undefined;
}
