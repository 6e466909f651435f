import { join } from 'node:path';
import { repository, run } from './process.ts';

/** Installs a pinned program that only some tests need, and returns the folder of its commands. */
export async function extraTool(name: 'helm-3' | 'old-node' | 'restic' | 'garage') {
  return (await run(join(repository, 'scripts/install-extra-tool.sh'), [name], { timeout: 300_000 })).trim();
}
