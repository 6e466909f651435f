import { randomUUID } from 'node:crypto';
import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { freePort, run, start, temporaryDirectory } from './process.ts';

/** One etcd member, with its data in memory where the machine offers that. */
export async function startEtcd(logFile: string) {
  const directory = temporaryDirectory('etcd', existsSync('/dev/shm') ? '/dev/shm' : undefined);
  const url = `http://127.0.0.1:${await freePort()}`;
  const peer = `http://127.0.0.1:${await freePort()}`;
  const data = join(directory.path, 'data');
  const member = [
    ...['--name=lab', `--data-dir=${data}`],
    ...[`--initial-cluster=lab=${peer}`, `--initial-advertise-peer-urls=${peer}`],
  ];
  const etcdctl = (...args: string[]) => run('etcdctl', [`--endpoints=${url}`, ...args], { env: { ETCDCTL_API: '3' } });

  async function launch() {
    const addresses = [`--listen-peer-urls=${peer}`, `--listen-client-urls=${url}`, `--advertise-client-urls=${url}`];
    const quickElection = ['--heartbeat-interval=10', '--election-timeout=100'];
    const etcd = start('etcd', [...member, ...addresses, ...quickElection], { logFile });
    await etcd.until(async () => {
      const response = await fetch(`${url}/health`, { signal: AbortSignal.timeout(2000) });
      if (!response.ok) throw new Error(`etcd is not healthy: ${await response.text()}`);
    });
    return etcd;
  }

  let etcd = await launch();
  return {
    url,
    async snapshot() {
      const file = join(directory.path, `${randomUUID()}.db`);
      await etcdctl('snapshot', 'save', file);
      return file;
    },
    async compact() {
      const { header } = JSON.parse(await etcdctl('get', 'none', '--write-out=json'));
      await etcdctl('compact', '--physical', String(header.revision));
    },
    async restore(snapshot: string) {
      await etcd.kill();
      rmSync(data, { recursive: true });
      await etcdctl('snapshot', 'restore', snapshot, ...member);
      etcd = await launch();
    },
    async stop() {
      await etcd.kill();
      directory.remove();
    },
  };
}

export type Etcd = Awaited<ReturnType<typeof startEtcd>>;
