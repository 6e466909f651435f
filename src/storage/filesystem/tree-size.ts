import { StorageError } from '../error.ts';
import { HostFiles } from '../host/files.ts';
import { LONGEST_COMMAND_MS, summarizeStderr, type Host } from '../host/host.ts';

/** Returns the bytes that a directory's files take on the disk. It follows no link, and enters no other mount. */
export async function measureTree(host: Host, path: string, signal: AbortSignal): Promise<number> {
  const location = await new HostFiles(host, path).locate(path);
  if (location.kind !== 'directory') throw new StorageError('NotFound', `${path} is no directory`);
  const command = ['du', '--summarize', '--one-file-system', '--block-size=1', host.file(location.path)];
  // It exits with 1 when a file goes while it counts, and still prints the total.
  const options = { fromImage: true, idlePriority: true, expectedCodes: [1], timeoutMs: LONGEST_COMMAND_MS, signal };
  const { stdout, stderr } = await host.run(command, options);
  const [bytes] = /^\d+/.exec(stdout) ?? [];
  if (!bytes) throw new StorageError('CommandFailed', `du cannot measure ${path}: ${summarizeStderr(stderr)}`);
  return Number(bytes);
}
