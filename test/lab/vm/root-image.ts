import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readFile, rename } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';

const execute = promisify(execFile);

export const PROJECT = resolve(import.meta.dirname, '../../..');
export const TOOLS = join(PROJECT, '.tools/env');
export const CACHE = join(PROJECT, '.lab');
const BUILD = join(import.meta.dirname, 'build-root.sh');
const RECIPE = [BUILD, join(import.meta.dirname, 'copy-node.sh'), join(TOOLS, 'pins')];

/** The folder with the guests' `kernel`, `initrd` and `root.img`, built once for each recipe. */
export async function rootImage() {
  const hash = createHash('sha256');
  for (const file of RECIPE) hash.update(await readFile(file));
  const folder = join(CACHE, `root-${hash.digest('hex').slice(0, 12)}`);
  if (existsSync(folder)) return folder;

  if (process.getuid?.() !== 0) throw new Error("building the virtual machines' root image needs root");
  console.log(`Building the virtual machines' root image in ${folder}`);
  await mkdir(CACHE, { recursive: true });
  const draft = await mkdtemp(`${folder}.draft-`);
  try {
    await execute(BUILD, [draft, TOOLS], { maxBuffer: 2 ** 26 });
    await rename(draft, folder);
  } catch (error) {
    // Another run may have finished the same image first.
    if (!existsSync(folder)) throw error;
  } finally {
    await execute('rm', ['-rf', '--one-file-system', draft]);
  }
  return folder;
}

if (import.meta.main) await rootImage();
