import type { LocalVolume } from '../../api/local-volume.ts';
import { messageOf } from '../../kube/errors.ts';
import { growMounted } from '../../storage/filesystem/prepare.ts';
import type { StoredVolume } from '../../storage/inventory.ts';
import { LuksDevice } from '../../storage/luks/device.ts';
import type { Context } from '../context.ts';
import type { Pool } from '../pool/pool.ts';

/**
 * Grows the mounted filesystem of a volume that has just grown by itself. The kubelet would do that only when it next
 * looks at the pod, which can be over a minute later, and the volume is filling up. So it also makes up for a failure here.
 */
export async function growFilesystem({ host, log }: Context, pool: Pool, volume: LocalVolume, stored: StoredVolume) {
  const hostMount = pool.usage.get(stored.key)?.hostMount;
  if (!volume.status?.growUpTo || !hostMount || !stored.fsType) return;
  try {
    const luks = stored.encrypted && new LuksDevice(host, stored.key);
    await luks?.resize();
    await growMounted(host, (await luks?.path()) ?? stored.path, stored.fsType, hostMount);
  } catch (error) {
    log.warn('cannot grow a filesystem ahead of the kubelet', { name: volume.metadata.name, error: messageOf(error) });
  }
}
