// Stands in for the kubelet, for the pods of the operator's own Jobs and for directory volumes. Each pod's program runs
// on this machine in a sandbox, with the pod's mounts, user and capabilities.
import { once } from 'node:events';
import {
  chmodSync,
  chownSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Json } from './api.ts';
import { extraTool } from './extra-tool.ts';
import { namespace, parseManifests } from './installation.ts';
import type { Lab } from './lab.ts';
import { repository, run, start, type Process } from './process.ts';
import { eventually } from './wait.ts';

const IMAGE = 'localvolume-operator:lab';
const IMAGE_USER = 65532;
const POLL_MS = 100;

/** The controller's flags for backups. */
export const BACKUP_FLAGS = ['--backup-image', IMAGE];

/** Gives the controller the rights and the admission policy that the chart gives it under `backups.enabled`. */
export async function allowJobs(lab: Lab) {
  const templates = ['controller-rbac', 'job-policy'].flatMap((name) => ['--show-only', `templates/${name}.yaml`]);
  const args = ['template', join(repository, 'config/chart'), '--namespace', namespace, ...templates];
  for (const manifest of parseManifests(await run('helm', [...args, '--set', 'backups.enabled=true,image.tag=lab'])))
    await lab.api.apply(manifest);
  const controller = lab.client(lab.installation.controllerCredentials());
  const spec = { template: { spec: { restartPolicy: 'Never', containers: [{ name: 'other', image: 'other' }] } } };
  await eventually(async () => {
    const answer = await controller.create('Job', 'other', { spec }, { query: { dryRun: 'All' } }).catch(String);
    if (!String(answer).includes('localvolume-jobs')) throw new Error(`the policy is not in force: ${answer}`);
  });
}

export async function startJobRunner(lab: Lab, nodeNames: string[]) {
  const { api } = lab;
  const resticFolder = realpathSync(await extraTool('restic'));
  const processes = new Map<string, Process>();
  const started = new Set<string>();
  const state = {
    isStopped: false,
    /** While this is set, new pods stay Pending. */ isHeld: false,
    onStart: undefined as Json,
  };

  const { certFile, keyFile } = lab.cluster.serving;
  const logs = createServer({ cert: readFileSync(certFile), key: readFileSync(keyFile) }, ({ url = '' }, response) => {
    const lines = processes.get(url.split('/')[3] ?? '')?.log() ?? '';
    response.end(lines.trimEnd().split('\n').at(-1));
  }).listen(0, '127.0.0.1');
  await once(logs, 'listening');
  for (const name of nodeNames) {
    const daemonEndpoints = { kubeletEndpoint: { Port: (logs.address() as AddressInfo).port } };
    await api.patchStatus('Node', name, { addresses: [{ type: 'ExternalIP', address: '127.0.0.1' }], daemonEndpoints });
  }

  async function mountsOf({ metadata, spec }: Json) {
    const { fsGroup } = spec.securityContext;
    const mounts: string[] = [];
    for (const { name, mountPath } of spec.containers[0].volumeMounts) {
      const { claimName, readOnly } = spec.volumes.find((each) => each.name === name).persistentVolumeClaim ?? {};
      if (!claimName) continue;
      const claim = await api.get('PersistentVolumeClaim', claimName, { namespace: metadata.namespace });
      const { path } = (await api.get('PersistentVolume', claim.spec.volumeName)).spec.local;
      if (fsGroup !== undefined && !readOnly) {
        chownSync(path, statSync(path).uid, fsGroup);
        chmodSync(path, statSync(path).mode | 0o2770);
      }
      mounts.push(readOnly ? '--ro-bind' : '--bind', path, mountPath);
    }
    return mounts;
  }

  function privilegesOf({ spec }: Json) {
    const { runAsUser = IMAGE_USER, runAsGroup = 0, fsGroup = [], supplementalGroups = [] } = spec.securityContext;
    const added = (spec.containers[0].securityContext.capabilities.add ?? []).map((name) => `,+${name.toLowerCase()}`);
    const ids = [
      '--reuid',
      runAsUser,
      '--regid',
      runAsGroup,
      '--groups',
      [runAsGroup, fsGroup, supplementalGroups].flat().join(),
    ];
    return ['setpriv', ...ids.map(String), '--no-new-privs', '--inh-caps=-all', `--bounding-set=-all${added.join('')}`];
  }

  async function runPod(pod: Json) {
    const { name, namespace } = pod.metadata;
    const [container] = pod.spec.containers;
    const folder = mkdtempSync(join(lab.directory, 'pod-'));
    const [message, tmp] = [join(folder, 'termination-log'), join(folder, 'tmp')];
    writeFileSync(message, '');
    mkdirSync(tmp);
    for (const path of [message, tmp]) chmodSync(path, 0o777);
    const { data = {} } = (await api.get('Secret', container.envFrom[0].secretRef.name, { namespace })) ?? {};
    const env = Object.entries<string>(data).flatMap(([key, value]) => ['--setenv', key, atob(value)]);
    const nodeFolder = join(realpathSync(process.execPath), '../..');
    const image = [
      ...['--ro-bind', '/usr', '/usr', '--symlink', 'usr/lib', '/lib', '--symlink', 'usr/lib64', '/lib64'],
      ...['--dir', '/opt', '--dir', '/opt/localvolume', '--dir', '/data'],
      ...['--ro-bind', nodeFolder, '/opt/node', '--ro-bind', resticFolder, '/opt/restic'],
      ...['--ro-bind', join(repository, 'dist/localvolume.js'), '/opt/localvolume/localvolume.mjs'],
      ...['--clearenv', '--setenv', 'PATH', '/opt/node/bin:/opt/restic:/usr/bin', '--chdir', '/'],
    ];
    const own = ['--proc', '/proc', '--dev', '/dev', '--bind', message, '/dev/termination-log', '--bind', tmp, '/tmp'];
    const sandbox = [
      ...image,
      ...own,
      ...env,
      ...(await mountsOf(pod)),
      '--remount-ro',
      '/',
      '--hostname',
      name.slice(0, 63),
    ];
    const command = [...privilegesOf(pod), ...container.command, ...container.args];
    const job = start('bwrap', ['--unshare-uts', '--die-with-parent', ...sandbox, ...command], {
      logFile: join(folder, 'log'),
    });
    processes.set(name, job);
    state.onStart?.(name, job);
    const report = (phase: string, state: Json) => {
      const containerStatuses = [
        { name: container.name, image: IMAGE, imageID: IMAGE, ready: false, restartCount: 0, state },
      ];
      return api.patchStatus('Pod', name, { phase, containerStatuses }, { namespace }).catch(() => undefined);
    };
    await report('Running', { running: {} });
    const code = await job.exited;
    const exitCode = typeof code === 'number' ? code : 137;
    const terminated = {
      exitCode,
      reason: exitCode ? 'Error' : 'Completed',
      message: readFileSync(message, 'utf8').slice(-4096),
    };
    await report(exitCode ? 'Failed' : 'Succeeded', { terminated });
  }

  async function follow(pod: Json) {
    const { name, namespace, uid, deletionTimestamp } = pod.metadata;
    const job = processes.get(name);
    if (deletionTimestamp && job?.running) await run('pkill', ['-TERM', '--parent', String(job.pid)]).catch(String);
    else if (deletionTimestamp) await api.delete('Pod', name, { namespace, query: { gracePeriodSeconds: '0' } });
    else if (pod.spec.nodeName && !started.has(uid) && !state.isHeld) {
      started.add(uid);
      runPod(pod).catch((error) => state.isStopped || console.log(`pod ${name} could not be run: ${error.stack}`));
    }
  }

  const following = (async () => {
    for (; !state.isStopped; await sleep(POLL_MS))
      await Promise.all((await api.list('Pod', { query: { labelSelector: 'localvolume.io/job-of' } })).map(follow));
  })();

  return {
    state,
    /** By the name of their pods. */
    processes,
    async stop() {
      state.isStopped = true;
      await following;
      await Promise.all([...processes.values()].map((each) => each.kill()));
      logs.close();
    },
  };
}
