// The agent's two ends of a transfer: its server, and its connections to other agents.
import { messageOf } from '../../kube/errors.ts';
import type { Address } from '../../runtime/server.ts';
import type { OpenData } from '../../storage/capabilities.ts';
import type { Copy, Progress } from '../../transfer/copy.ts';
import { DeviceCopy } from '../../transfer/device-copy.ts';
import { WindowBuffers } from '../../transfer/device.ts';
import { createIdentity } from '../../transfer/identity.ts';
import { Manifests, SETTLING_MS } from '../../transfer/manifest.ts';
import { Peer, type PeerAddress } from '../../transfer/peer.ts';
import { whyNoTrees } from '../../transfer/rsync.ts';
import { TransferServer } from '../../transfer/server.ts';
import type { Authorize } from '../../transfer/source.ts';
import { TreeCopy } from '../../transfer/tree-copy.ts';

export interface MoveAddresses {
  listen: Address;
  /** Where other agents reach that, if not at the same host. */
  host?: string;
}

/** All that the agent's reconcilers use of the network. */
export interface Transfers {
  /** What the agent publishes in its LocalNode. */
  endpoint: { address: string; publicKey: string };
  /** Why directories cannot be copied here, if so. */
  treeProblem?: string;
  connect(address: PeerAddress, copyKey: string, signal: AbortSignal): Peer;
  newCopy(kind: OpenData['kind'], progress: Progress): Copy;
}

export async function startTransfers(
  { listen, host = listen.host ?? '' }: MoveAddresses,
  authorize: Authorize,
  signal: AbortSignal,
): Promise<Transfers> {
  const identity = await createIdentity();
  const server = new TransferServer(identity, authorize);
  const port = await server.listen(listen).catch((error: unknown) => {
    throw new Error(`cannot use the --move-listen address: ${messageOf(error)}`);
  });
  signal.addEventListener('abort', () => server.close());
  const [buffers, manifests] = [new WindowBuffers(), new Manifests(SETTLING_MS.target)];
  return {
    endpoint: { address: `${host.includes(':') ? `[${host}]` : host}:${port}`, publicKey: identity.publicKey },
    treeProblem: await whyNoTrees(),
    connect: (address, copyKey, stop) => new Peer(identity, address, copyKey, stop),
    newCopy: (kind, progress) =>
      kind === 'Tree' ? new TreeCopy(buffers, manifests, progress) : new DeviceCopy(buffers, progress),
  };
}
