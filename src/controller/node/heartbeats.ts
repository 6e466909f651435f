import type { Cache } from '../../kube/cache.ts';
import type { Lease } from '../../kube/types.ts';

interface Beat {
  renewTime?: string;
  /** On this process's clock, so that a node's wrong clock does no harm. */
  seenAt: number;
  /** When the agent's process started, on its own clock. */
  startedAt: number;
  durationMs: number;
  expiry?: NodeJS.Timeout;
}

/** Which agents are alive, going by their Leases. */
export class Heartbeats {
  readonly #leases: Cache<Lease>;
  readonly #beats = new Map<string, Beat>();
  readonly #handlers: ((nodeName: string) => void)[] = [];

  constructor(leases: Cache<Lease>) {
    this.#leases = leases;
    leases.onChange((lease, { deleted }) => this.#observe(lease, deleted));
  }

  isAlive(nodeName: string): boolean {
    return this.#beats.get(nodeName)?.expiry !== undefined;
  }

  lastSeen(nodeName: string): number | undefined {
    return this.#beats.get(nodeName)?.seenAt;
  }

  startedAt(nodeName: string): number {
    return this.#beats.get(nodeName)?.startedAt ?? 0;
  }

  /** Whether a Lease that was read live has been renewed since the last heartbeat that was seen here. */
  isNews(nodeName: string, lease: Lease | undefined): boolean {
    return lease !== undefined && lease.spec.renewTime !== this.#beats.get(nodeName)?.renewTime;
  }

  nodeNames(): string[] {
    return [...this.#beats.keys()];
  }

  /** Called when an agent appears, falls silent or comes back; not for each heartbeat. */
  onChange(handler: (nodeName: string) => void): void {
    this.#handlers.push(handler);
  }

  #observe({ spec }: Lease, deleted: boolean): void {
    const { holderIdentity: nodeName = '', renewTime, leaseDurationSeconds = 0 } = spec;
    const previous = this.#beats.get(nodeName);
    if (!deleted && previous && previous.renewTime === renewTime) return;
    const wasAlive = this.isAlive(nodeName);
    clearTimeout(previous?.expiry);
    if (deleted) {
      this.#beats.delete(nodeName);
    } else {
      const seenAt = previous ? Date.now() : Math.min(Date.parse(renewTime ?? '') || 0, Date.now());
      const beat = {
        renewTime,
        seenAt,
        startedAt: Date.parse(spec.acquireTime ?? '') || 0,
        durationMs: leaseDurationSeconds * 1000,
      };
      this.#beats.set(nodeName, beat);
      const remainingMs = seenAt + beat.durationMs - Date.now();
      if (remainingMs > 0) this.#expireIn(remainingMs, nodeName, beat);
    }
    if (!previous || wasAlive !== this.isAlive(nodeName)) this.#notify(nodeName);
  }

  #expireIn(delayMs: number, nodeName: string, beat: Beat, excused = false): void {
    beat.expiry = setTimeout(() => {
      // Silence while the API server was out of reach says nothing about the agent.
      if (this.#leases.problem) return this.#expireIn(beat.durationMs / 4, nodeName, beat);
      // It gets one full term after that, but only one, or a watch that is often cut would keep it alive for ever.
      const termMs = this.#leases.listedAt + beat.durationMs - Date.now();
      if (termMs > 0 && !excused) return this.#expireIn(termMs, nodeName, beat, true);
      beat.expiry = undefined;
      this.#notify(nodeName);
    }, delayMs).unref();
  }

  #notify(nodeName: string): void {
    for (const handler of this.#handlers) handler(nodeName);
  }
}
