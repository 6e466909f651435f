// Reads the output of thin_delta, which lists the blocks in which two thin LVs differ.
import { StorageError } from '../../error.ts';
import { SECTOR_BYTES } from '../../host/devices.ts';
import { LONGEST_COMMAND_MS, type Host } from '../../host/host.ts';

const RANGE = /^<(same|different|left_only|right_only) begin="(\d+)" length="(\d+)" ?\/>$/;

/**
 * Whether a version, as `thin_delta -V` names it, is known to list every change. The rewrite of 1.0.0 joined
 * neighbouring blocks into one range wherever their data lay, and so called overwritten ones `same`. 1.0.6 mended that.
 */
export function isTrustedThinDelta(output: string): boolean {
  const [major, minor, patch = 0] = /^(?:thin_delta )?(\d+)\.(\d+)\.(\d+)/.exec(output)?.slice(1).map(Number) ?? [];
  return major === 1 ? minor !== 0 || patch >= 6 : major === 0 && minor === 9;
}

export async function thinDeltaVersion(host: Host): Promise<string> {
  return (await host.run(['thin_delta', '-V'])).stdout.trim();
}

export async function canListChanges(host: Host): Promise<boolean> {
  return isTrustedThinDelta(await thinDeltaVersion(host));
}

/** Compares two thin devices, by their numbers, in the snapshot of the metadata on `device`. */
export async function readDelta(
  host: Host,
  { device, left, right }: { device: string; left: string; right: string },
  onRange: (kind: string, offset: number, length: number) => void,
): Promise<void> {
  const reader = new ThinDeltaReader(onRange);
  const options = { onLine: (line: string) => reader.read(line), timeoutMs: LONGEST_COMMAND_MS };
  await host.run(['thin_delta', '--metadata-snap', '--snap1', left, '--snap2', right, device], options);
  if (!reader.isWhole) throw new StorageError('CommandFailed', "The agent cannot read thin_delta's output");
}

/** Reads the XML of `thin_delta` a line at a time, since it may have millions. */
export class ThinDeltaReader {
  readonly #onRange: (kind: string, offset: number, length: number) => void;
  #blockBytes = 0;
  #ended = false;
  #understood = true;

  constructor(onRange: (kind: string, offset: number, length: number) => void) {
    this.#onRange = onRange;
  }

  /** Whether every range has been reported. A line in an unknown form might stand for a change. */
  get isWhole(): boolean {
    return this.#ended && this.#understood && this.#blockBytes > 0;
  }

  read(text: string): void {
    const line = text.trim();
    const [, kind, begin, length] = RANGE.exec(line) ?? [];
    const sectors = /^<superblock [^<>]*data_block_size="(\d+)"[^<>]*>$/.exec(line)?.[1];
    if (kind && this.#blockBytes)
      this.#onRange(kind, Number(begin) * this.#blockBytes, Number(length) * this.#blockBytes);
    else if (sectors) this.#blockBytes = Number(sectors) * SECTOR_BYTES;
    else if (line === '</superblock>') this.#ended = true;
    else if (!/^(<\/?diff\b[^<>]*>)?$/.test(line)) this.#understood = false;
  }
}
