// Asks the real restic what it would keep of snapshots with given times.
import { createCipheriv, createHash, randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { extraTool } from './extra-tool.ts';
import { run, temporaryDirectory } from './process.ts';

const littleEndian = (bytes: Buffer) => BigInt(`0x${Buffer.from(bytes).reverse().toString('hex')}`);

function poly1305(message: Buffer, r: Buffer, s: Buffer) {
  const multiplier = littleEndian(r) & 0x0ffffffc0ffffffc0ffffffc0fffffffn;
  let sum = 0n;
  for (let start = 0; start < message.length; start += 16) {
    const block = Buffer.concat([message.subarray(start, start + 16), Buffer.of(1)]);
    sum = ((sum + littleEndian(block)) * multiplier) % (2n ** 130n - 5n);
  }
  return Buffer.from(
    BigInt.asUintN(128, sum + littleEndian(s))
      .toString(16)
      .padStart(32, '0'),
    'hex',
  ).reverse();
}

/** Each `restic backup` would spend most of a second on its key, so the snapshots' files are written in its format. */
function seal(text: string, { encrypt, mac }) {
  const [key, k, r] = [encrypt, mac.k, mac.r].map((field) => Buffer.from(field, 'base64')) as [Buffer, Buffer, Buffer];
  const iv = randomBytes(16);
  const sealed = createCipheriv('aes-256-ctr', key, iv).update(text);
  return Buffer.concat([iv, sealed, poly1305(sealed, r, createCipheriv('aes-128-ecb', k, null).update(iv))]);
}

/** For each list of times, which are in RFC 3339 with their zone's offset, returns the indexes of those that stay. */
export async function keptByRestic(histories: string[][], keep: Record<string, number>) {
  const directory = temporaryDirectory('restic');
  const program = join(await extraTool('restic'), 'restic');
  const env = { RESTIC_REPOSITORY: directory.path, RESTIC_PASSWORD: 'test' };
  const restic = (...args: string[]) => run(program, ['--no-cache', ...args], { env, timeout: 120_000 });
  try {
    await restic('init', '--repository-version', '1');
    const masterKey = JSON.parse(await restic('cat', 'masterkey'));
    for (const [host, times] of histories.entries()) {
      for (const [index, time] of times.entries()) {
        const snapshot = { time, tree: '0'.repeat(64), paths: ['/data'], hostname: `${host}`, tags: [`${index}`] };
        const file = seal(JSON.stringify(snapshot), masterKey);
        writeFileSync(join(directory.path, 'snapshots', createHash('sha256').update(file).digest('hex')), file);
      }
    }
    const rules = Object.entries(keep).map(([rule, count]) => `--keep-${rule}=${count}`);
    const groups = JSON.parse(await restic('forget', '--dry-run', '--json', '--group-by', 'host', ...rules));
    const byHost = new Map<string, number[]>(
      groups.map((group) => [group.host, group.keep.map(({ tags }) => Number(tags[0]))]),
    );
    return histories.map((_, host) => byHost.get(`${host}`) ?? []);
  } finally {
    directory.remove();
  }
}
