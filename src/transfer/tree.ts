// What is done to a directory tree before and after rsync runs.
import { open, type FileHandle } from 'node:fs/promises';
import type { Readable } from 'node:stream';
import { runProgram, TOP } from './program.ts';

/** The space that a tree takes on its disk. */
export async function usedBytes(top: FileHandle): Promise<number> {
  // It exits with 1 when a file goes while it counts, and still gives the total.
  const { stdout, message } = await runProgram(['du', '-s', '-x', '-k', TOP], { given: top, expectedCodes: [1] });
  const kibibytes = parseInt(stdout.toString());
  if (Number.isNaN(kibibytes)) throw new Error(`du failed: ${message}`);
  return kibibytes * 1024;
}

/** Counts the files, directories and other entries of a tree, with its top. */
export async function countEntries(top: FileHandle): Promise<number> {
  return (await runProgram(['find', TOP, '-printf', '.'], { given: top })).stdout.length;
}

/**
 * Removes all but one hard link of each file. If two links have become separate files on the source since an earlier
 * pass, rsync would write both into one. It makes the links that the source still has again, at no cost.
 */
export async function unlinkDuplicates(top: FileHandle): Promise<void> {
  await runProgram(['find', TOP, '-xdev', '!', '-type', 'd', '-links', '+1', '-delete'], { given: top });
}

export async function emptyTree(top: FileHandle): Promise<void> {
  await runProgram(['find', TOP, '-xdev', '-mindepth', '1', '-delete'], { given: top });
}

/** Writes everything on the tree's filesystem to its disk. */
export async function flushFilesystem(top: FileHandle): Promise<void> {
  await runProgram(['sync', '-f', TOP], { given: top });
}

/** The last record of every manifest. It sorts after any checksum. */
export const MANIFEST_END = '~end\0';

/**
 * Finds the files of the target's manifest that the source's lacks or has with another checksum, and gives them a time
 * that makes rsync send them again. Returns whether there were any.
 */
export async function backdateDiffering(top: FileHandle, manifest: string, ofSource: Readable): Promise<boolean> {
  const [differing, paths] = [`${manifest}.differing`, `${manifest}.paths`];
  await using records = await open(differing, 'w+');
  await runProgram(['comm', '-z', '--check-order', '-23', manifest, '-'], { input: ofSource, output: records });
  const { size } = await records.stat();
  if (size === 0) return false;
  const { buffer: last } = await records.read(Buffer.alloc(MANIFEST_END.length), {
    position: size - MANIFEST_END.length,
  });
  // Backdating every file that a broken link has cut off would have them all sent and read again.
  if (last.toString() === MANIFEST_END) throw new Error("The source's manifest is cut short");
  await using output = await open(paths, 'w');
  await runProgram(['cut', '-z', '-d', ' ', '-f', '2-', differing], { output });
  await runProgram(['xargs', '-0', '--arg-file', paths, 'touch', '-c', '-h', '-m', '--date', '@1'], { given: top });
  return true;
}
