// The releases that users may be running, built from this repository's history.
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { repository, run } from './process.ts';

export interface Release {
  version: string;
  commit: string;
}

/** Oldest first. `make upgrade` starts from each of them, and `make e2e` from the last. */
export const releases: Release[] = [
  { version: '0.1.0', commit: '93c71a6cf480d9ece274492c33ae1fe8fcdd0730' },
  { version: '0.2.0', commit: '3dca5f8751b987171e24e3976f8d5ab0d20b542e' },
];

export const latestRelease = releases.at(-1)!;

/**
 * Returns a folder with the release's files and its `dist/localvolume.js`. The release is built once, with its own
 * lockfile and build script, so that nothing which changes in this checkout can change or break it.
 */
export async function buildRelease(release: Release) {
  const cache = join(repository, '.lab');
  const folder = join(cache, `release-${release.commit.slice(0, 12)}`);
  if (existsSync(folder)) return folder;

  await requireCommit(release);
  console.log(`Building ${folder}`);
  await mkdir(cache, { recursive: true });
  const draft = await mkdtemp(`${folder}.draft-`);
  try {
    const archive = join(draft, 'source.tar');
    await run('git', ['archive', '--output', archive, release.commit], { cwd: repository });
    const inDraft = { cwd: draft, timeout: 600_000 };
    await run('tar', ['--extract', '--file', archive], inDraft);
    await run('npm', ['ci', '--include=dev', '--ignore-scripts', '--prefer-offline', '--no-audit'], inDraft);
    await run(process.execPath, ['scripts/build.js'], inDraft);
    for (const spent of [archive, join(draft, 'node_modules')]) await rm(spent, { recursive: true });
    await rename(draft, folder);
  } catch (error) {
    // Another run may have finished the same folder first.
    if (!existsSync(folder)) throw error;
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
  return folder;
}

async function requireCommit({ version, commit }: Release) {
  try {
    await run('git', ['cat-file', '-e', `${commit}^{commit}`], { cwd: repository });
  } catch (cause) {
    const remedy = 'Use a git clone with its whole history; in a shallow one, run `git fetch --unshallow`.';
    throw new Error(`Release ${version} is built from commit ${commit}, which git cannot find here. ${remedy}`, {
      cause,
    });
  }
}
