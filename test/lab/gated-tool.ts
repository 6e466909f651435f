import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';

/** Puts a wrapper first on this process's PATH that holds each run of a real tool until `open` is called. */
export class GatedTool implements AsyncDisposable {
  readonly #directory: string;
  readonly #formerPath = process.env.PATH;

  private constructor(directory: string) {
    this.#directory = directory;
    process.env.PATH = `${directory}:${this.#formerPath}`;
  }

  /** Only runs that name a device are held. */
  static async create(tool: string, parentDirectory: string): Promise<GatedTool> {
    const real = execFileSync('sh', ['-c', 'command -v "$0"', tool], { encoding: 'utf8' }).trim();
    const directory = await mkdtemp(join(parentDirectory, 'gate-'));
    const script = `#!/bin/sh
case "$*" in */dev/*)
  ionice >>'${directory}/started'
  while [ -s '${directory}/closed' ]; do sleep 0.02; done ;;
esac
exec '${real}' "$@"
`;
    await writeFile(join(directory, tool), script, { mode: 0o755 });
    await writeFile(join(directory, 'started'), '');
    await writeFile(join(directory, 'closed'), 'yes');
    return new GatedTool(directory);
  }

  /** The IO priority of each run so far, as `ionice` prints it. */
  started(): string[] {
    return readFileSync(join(this.#directory, 'started'), 'utf8').split('\n').filter(Boolean);
  }

  open(): void {
    writeFileSync(join(this.#directory, 'closed'), '');
  }

  async [Symbol.asyncDispose](): Promise<void> {
    process.env.PATH = this.#formerPath;
    await rm(this.#directory, { recursive: true, force: true });
  }
}
