// A real S3 server on loopback, and stock restic beside it.
import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { extraTool } from './extra-tool.ts';
import { freePort, run, start, temporaryDirectory } from './process.ts';

/** With fixed credentials, no S3 client asks a metadata address for any. */
const KEY = { AWS_ACCESS_KEY_ID: `GK${'1'.repeat(24)}`, AWS_SECRET_ACCESS_KEY: '2'.repeat(64) };

export type Store = Awaited<ReturnType<typeof startStore>>;

export async function startStore() {
  const directory = temporaryDirectory('s3');
  const [program, resticPath] = [join(await extraTool('garage'), 'garage'), join(await extraTool('restic'), 'restic')];
  const [port, rpcPort] = [await freePort(), await freePort()];
  const configuration = join(directory.path, 'garage.toml');
  writeFileSync(
    configuration,
    `metadata_dir = "${directory.path}/meta"
data_dir = "${directory.path}/data"
db_engine = "sqlite"
replication_factor = 1
compression_level = "none"
rpc_bind_addr = "127.0.0.1:${rpcPort}"
rpc_public_addr = "127.0.0.1:${rpcPort}"
rpc_secret = "${randomBytes(32).toString('hex')}"
[s3_api]
s3_region = "us-east-1"
api_bind_addr = "127.0.0.1:${port}"
`,
  );
  const garage = (...args: string[]) => run(program, ['--config', configuration, ...args]);
  const server = start(program, ['--config', configuration, 'server'], { logFile: join(directory.path, 'log') });
  await server.until(() => garage('status'));
  const [node = ''] = (await garage('node', 'id', '--quiet')).split('@');
  await garage('layout', 'assign', '--zone', 'lab', '--capacity', '100G', node);
  await garage('layout', 'apply', '--version', '1');
  await garage('key', 'import', '--yes', ...Object.values(KEY));

  return {
    port,
    signal: (signal: NodeJS.Signals) => server.signal(signal),

    /** Makes an empty bucket. */
    async addBucket(name: string) {
      await garage('bucket', 'create', name);
      await garage('bucket', 'allow', '--read', '--write', '--key', KEY.AWS_ACCESS_KEY_ID, name);
      const secret = (address = `127.0.0.1:${port}`) => ({
        ...KEY,
        RESTIC_REPOSITORY: `s3:http://${address}/${name}`,
        RESTIC_PASSWORD: 'for-this-test',
      });
      const restic = (...args: string[]) =>
        run(resticPath, ['--no-cache', ...args], { env: secret(), timeout: 600_000 });
      return {
        /** The content of the Secret, for a Job that reaches the server at this address. */
        secret,
        restic,
        /** Runs restic with this folder as /data. */
        resticOn: (folder: string, ...args: string[]) => {
          const sandbox = [
            '--ro-bind',
            '/usr',
            '/usr',
            '--symlink',
            'usr/lib',
            '/lib',
            '--symlink',
            'usr/lib64',
            '/lib64',
          ];
          const own = [
            '--ro-bind',
            resticPath,
            '/restic',
            '--bind',
            folder,
            '/data',
            '--dev',
            '/dev',
            '--tmpfs',
            '/tmp',
          ];
          return run('bwrap', [...sandbox, ...own, '/restic', '--no-cache', ...args], {
            env: secret(),
            timeout: 600_000,
          });
        },
        snapshots: async () => JSON.parse(await restic('snapshots', '--json', '--no-lock')),
        locks: async () => (await restic('list', 'locks', '--no-lock')).split('\n').filter(Boolean),
        /** Deletes the file of the repository that holds the most data. */
        async loseLargestPack() {
          const indexes = (await restic('list', 'index')).trim().split('\n');
          const read = await Promise.all(indexes.map(async (id) => JSON.parse(await restic('cat', 'index', id))));
          const sizeOf = ({ blobs }) => blobs.reduce((sum, { length }) => sum + length, 0);
          const [{ id }] = read.flatMap(({ packs }) => packs).sort((first, second) => sizeOf(second) - sizeOf(first));
          const signing = ['--aws-sigv4', 'aws:amz:us-east-1:s3', '--user', Object.values(KEY).join(':')];
          const request = ['--header', 'x-amz-content-sha256: UNSIGNED-PAYLOAD', '--request', 'DELETE'];
          const address = `http://127.0.0.1:${port}/${name}/data/${id.slice(0, 2)}/${id}`;
          await run('curl', ['--fail', '--silent', '--show-error', '--noproxy', '*', ...signing, ...request, address]);
        },
        limitTo: (size: string) => garage('bucket', 'set-quotas', name, '--max-size', size),
      };
    },

    async stop() {
      await server.kill();
      directory.remove();
    },
  };
}
