// PostgreSQL in a StatefulSet, with a claim for its data and one for its WAL.
import { expect } from 'chai';
import { BUSYBOX_IMAGE } from '../../lab/vm/node.ts';
import { isReady, site, until } from './site.ts';
import { mainProcess } from './workloads.ts';

const BIN = '/usr/lib/postgresql/15/bin';
/** The user `nobody`, which PostgreSQL must find in /etc/passwd. */
const USER = 65534;
/** No registry is within reach, so the pod borrows Debian's PostgreSQL from its node. */
const BORROWED = { usr: '/usr', lib: '/lib', lib64: '/lib64', passwd: '/etc/passwd' };

const borrowedMounts = Object.entries(BORROWED).map(([name, mountPath]) => ({ name, mountPath, readOnly: true }));
const BORROWING_POD = {
  hostNetwork: true,
  automountServiceAccountToken: false,
  securityContext: { runAsUser: USER, runAsGroup: USER, fsGroup: USER, fsGroupChangePolicy: 'OnRootMismatch' },
  volumes: Object.entries(BORROWED).map(([name, path]) => ({ name, hostPath: { path } })),
};
const INITDB_FLAGS = '--wal-segsize 1 --username postgres --auth trust --no-locale --data-checksums --no-sync';
const SETTINGS = '-c unix_socket_directories=/tmp -c shared_buffers=8MB -c jit=off';

const script = (walDirectory: string) => `
  test -e /data/db/PG_VERSION || ${BIN}/initdb --pgdata /data/db ${walDirectory} ${INITDB_FLAGS}
  exec ${BIN}/postgres -D /data/db -c listen_addresses= ${SETTINGS}`;

/** Changes a pod that is written for the official image, and keeps its arguments, its PGDATA and its probe. */
export function borrowPostgres(pod) {
  const [container] = Object.assign(pod, BORROWING_POD).containers;
  const start = `test -e "$PGDATA/PG_VERSION" || ${BIN}/initdb ${INITDB_FLAGS}; exec ${BIN}/postgres ${SETTINGS} "$@"`;
  container.image = BUSYBOX_IMAGE;
  container.command = ['/bin/busybox', 'sh', '-ec', start, 'postgres'];
  container.env.push({ name: 'PATH', value: `${BIN}:/bin` });
  container.volumeMounts.push(...borrowedMounts);
}

export function applyPostgres(
  namespace: string,
  storageClassName: string,
  walClassName = storageClassName,
  { walWithData = false, storage = '70Mi' } = {},
) {
  const labels = { app: 'postgres' };
  const claims = walWithData ? ['data'] : ['data', 'wal'];
  const container = {
    name: 'main',
    image: BUSYBOX_IMAGE,
    command: ['/bin/busybox', 'sh', '-ec', script(walWithData ? '' : '--waldir /wal/db')],
    volumeMounts: [...claims.map((name) => ({ name, mountPath: `/${name}` })), ...borrowedMounts],
  };
  const pod = {
    ...BORROWING_POD,
    // Stopped at once, as by a crash, so that the rows come back through the WAL.
    terminationGracePeriodSeconds: 1,
    containers: [container],
  };
  const request = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage } } };
  const volumeClaimTemplates = claims.map((name) => ({
    metadata: { name },
    spec: { ...request, storageClassName: name === 'wal' ? walClassName : storageClassName },
  }));
  const spec = {
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: pod },
    volumeClaimTemplates,
  };
  const items = [
    { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } },
    { apiVersion: 'apps/v1', kind: 'StatefulSet', metadata: { name: 'postgres', namespace }, spec },
  ];
  return site.cluster.kubectl(['apply', '-f', '-'], {
    input: JSON.stringify({ apiVersion: 'v1', kind: 'List', items }),
  });
}

/** The guest that runs the database, and the words that run a program there inside its pod. */
async function databasePod(namespace: string) {
  const pod = await site.api.get('Pod', 'postgres-0', { namespace });
  expect(isReady(pod), 'the database runs').to.equal(true);
  return { vm: site.vmOf(pod), inside: `nsenter --target ${mainProcess(pod)} --mount --pid --root --wd` };
}

/** The guest that runs the database, and the command there that runs one of its client programs. */
export async function postgresClient(namespace: string, program: string) {
  const { vm, inside } = await databasePod(namespace);
  return { vm, command: `${inside} ${BIN}/${program} --host /tmp --username postgres` };
}

/** Stands for `kubectl exec`, which needs a server that the guest's kubelet does not run. */
export async function inDatabasePod(namespace: string, command: string) {
  const { vm, inside } = await databasePod(namespace);
  return vm.sh(`PATH=${BIN}:$PATH PGHOST=/tmp ${inside} ${command}`);
}

export const PSQL = 'psql --quiet --tuples-only --no-align --set ON_ERROR_STOP=1';

/** Waits until the database answers, and then runs the statements once. */
export async function sql(namespace: string, statements: string) {
  const psql = async (input: string) => {
    const { vm, command } = await postgresClient(namespace, PSQL);
    return vm.sh(command, { input });
  };
  await until(() => psql('select 1'));
  return (await psql(statements)).trim();
}
