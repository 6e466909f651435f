import { createHash } from 'node:crypto';
import { existsSync, realpathSync } from 'node:fs';
import { mkdir, mkdtemp, readFile, rename } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { repository, run } from '../process.ts';
import { buildRelease, latestRelease } from '../release.ts';

const TOOLS = realpathSync(join(repository, '.tools/env'));
const CACHE = join(repository, '.lab');

/** The folder that `script` fills, built once for each content of the script, its `inputs` and the pinned tools. */
async function cached(name: string, script: string, inputs: string[] = [], args: string[] = []) {
  const recipe = [script, 'copy-node.sh'].map((file) => join(import.meta.dirname, file));
  const hash = createHash('sha256').update(args.map((folder) => basename(folder)).join());
  for (const file of [...recipe, join(TOOLS, 'pins'), ...inputs]) hash.update(await readFile(file));
  const folder = join(CACHE, `${name}-${hash.digest('hex').slice(0, 12)}`);
  if (existsSync(folder)) return folder;

  if (process.getuid?.() !== 0) throw new Error(`building ${folder} needs root`);
  console.log(`Building ${folder}`);
  await mkdir(CACHE, { recursive: true });
  const draft = await mkdtemp(`${folder}.draft-`);
  try {
    await run(join(import.meta.dirname, script), [draft, TOOLS, ...args], { timeout: 1_200_000 });
    await rename(draft, folder);
  } catch (error) {
    // Another run may have finished the same folder first.
    if (!existsSync(folder)) throw error;
  } finally {
    await run('rm', ['-rf', '--one-file-system', draft]);
  }
  return folder;
}

/** The folder with the guests' `kernel`, `initrd` and `root.img`. */
export const rootImage = () => cached('root', 'build-root.sh');

/** The same, with the kernel that `KERNEL` in the environment asks for, such as 6.12, in place of Debian's usual one. */
export async function bootImage() {
  const { KERNEL } = process.env;
  return KERNEL ? cached('kernel', 'build-kernel.sh', [], [await rootImage(), KERNEL]) : rootImage();
}

/** The folder with `containerd.img`. The bundle of `make build` stands for all the source. */
export async function containerImages() {
  const inputs = ['Dockerfile', '.dockerignore', 'scripts/build-image.sh', 'package-lock.json', 'dist/localvolume.js'];
  return cached(
    'images',
    'build-images.sh',
    inputs.map((file) => join(repository, file)),
    await Promise.all([rootImage(), buildRelease(latestRelease)]),
  );
}

if (import.meta.main) await containerImages();
