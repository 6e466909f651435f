export interface Waves {
  apartMs: number;
  /** So many keys need not wait for the next wave. */
  keysAtOnce: number;
}

/** Gathers a stream of keys into waves, whose passes can share reads, commands and writes. */
export function inWaves({ apartMs, keysAtOnce }: Waves, release: (key: string) => void): (key: string) => void {
  let [recent, gathered] = [new Set<string>(), new Set<string>()];
  let timer: NodeJS.Timeout | undefined;
  const nextWave = () => {
    [recent, gathered] = [gathered, new Set()];
    timer = recent.size > 0 ? timer?.refresh() : undefined;
    for (const key of recent) release(key);
  };
  return (key) => {
    timer ??= setTimeout(nextWave, apartMs).unref();
    if (recent.add(key).size > keysAtOnce) gathered.add(key);
    else release(key);
  };
}

/** One deletion goes at once, and many go together. */
export const DELETION_WAVES: Waves = { apartMs: 400, keysAtOnce: 3 };
