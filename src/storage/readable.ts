import type { Host } from './host.ts';

const MiB = 2 ** 20;

/** wipefs and blkid may find no signature on a disk that fails every read. Throws unless both its ends can be read. */
export async function requireReadable(host: Host, path: string, sizeBytes: number): Promise<void> {
  for (const skip of [0, Math.max(Math.ceil(sizeBytes / MiB) - 1, 0)]) {
    await host.run(['dd', `if=${path}`, 'of=/dev/null', `bs=${MiB}`, `skip=${skip}`, 'count=1', 'status=none']);
  }
}
