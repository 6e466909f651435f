// One run over a tree, at both of its ends. The target follows the source's end by asking for its status.
import type { Duplex } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Peer } from './peer.ts';
import { treeStatusSchema, type TreeRun, type TreeStatus } from './wire.ts';

const POLL_MS = { first: 10, last: 500 };

interface Run<Received> {
  version: string;
  run: TreeRun;
  /** The target's end. The signal says that the run has been given up. */
  receive: (channel: Duplex, signal: AbortSignal) => Promise<Received>;
  /** This is awaited now and then until both ends are done, and throws to give the run up. */
  watch: (status: TreeStatus) => Promise<void>;
}

export async function runAtBothEnds<Received>(peer: Peer, { version, run, receive, watch }: Run<Received>) {
  const channel = await peer.stream({ action: 'tree', version, run });
  channel.on('error', () => channel.destroy());
  const givenUp = new AbortController();
  const receiving = receive(channel, givenUp.signal).then((value) => ({ value }));
  let received: { value: Received } | undefined;
  let sent: TreeStatus | undefined;
  try {
    for (let pauseMs = POLL_MS.first; !received || sent?.code === undefined;) {
      if (received) await sleep(pauseMs);
      // One end is usually done a moment after the other.
      else if ((received = await Promise.race([receiving, sleep(pauseMs, undefined)]))) pauseMs = POLL_MS.first;
      if (sent?.code === undefined) sent = await peer.json({ action: 'tree-status', version }, treeStatusSchema);
      await watch(sent);
      pauseMs = Math.min(pauseMs * 1.3, POLL_MS.last);
    }
    return { received: received.value, sent };
  } finally {
    givenUp.abort();
    channel.destroy();
    await receiving.catch(() => undefined);
  }
}
