// The manifest of a Job. config/chart/templates/job-policy.yaml holds the controller to this shape.
import { DATA_PATH, pack, SECRET_PATH, type Task } from '../../api/job-task.ts';
import type { JobUser } from '../../api/local-backup.ts';
import { Label } from '../../api/names.ts';
import type { Draft } from '../../kube/client.ts';
import type { Job, KubeObject, Node, Pod } from '../../kube/types.ts';
import type { JobSettings } from './view.ts';

export interface JobPlan {
  task: Task;
  secretName: string;
  /** Left out for a Job that has no volumes. It then runs as the image's own user. */
  data?: {
    user: JobUser;
    node: Node | undefined;
    /** `name` is the claim that the data belongs to, and `claimName` the one that the Job mounts. */
    mounts: { name: string; claimName: string; volumeMode: string }[];
  };
}

const COMMAND = ['node', '/opt/localvolume/localvolume.mjs', 'job'];

/** As in the Dockerfile. */
const IMAGE_USER = 65532;

/** Pod Security `baseline` allows all of these. */
const CAPABILITIES_OF_ROOT = {
  reading: ['DAC_OVERRIDE'],
  writing: ['CHOWN', 'DAC_OVERRIDE', 'FOWNER', 'FSETID', 'MKNOD', 'SETFCAP'],
};

/** Returns the metadata of an object that serves `owner`. Kubernetes deletes it if the owner goes first. */
export function servingMetadata({ apiVersion, kind, metadata: { namespace, name, uid } }: KubeObject) {
  return { namespace, labels: { [Label.jobOf]: uid }, ownerReferences: [{ apiVersion, kind, name, uid }] };
}

export function draftJob(
  settings: JobSettings,
  owner: KubeObject,
  name: string,
  plan: JobPlan,
  page: number,
): Draft<Job> {
  const { task, secretName, data } = plan;
  const { user = { runAsNonRoot: true }, node, mounts = [] } = data ?? {};
  // The kubelet changes neither the owner nor the label of any file in a volume that is read-only.
  const readOnly = task.action !== 'Restore';
  const volumes = mounts.map((mount, index) => ({
    ...mount,
    name: `claim-${index}`,
    path: `${DATA_PATH}/${mount.name}`,
  }));
  const [devices, filesystems] = [true, false].map((is) => volumes.filter((it) => (it.volumeMode === 'Block') === is));
  const container = {
    ...{ name: 'restic', image: settings.image, imagePullPolicy: settings.pullPolicy, resources: settings.resources },
    command: COMMAND,
    args: [pack({ task, secretName, patienceMs: settings.patienceMs, page })],
    // A pod that needs a missing Secret would only wait. This way the Job says what is missing.
    envFrom: [{ secretRef: { name: secretName, optional: true } }],
    volumeMounts: [
      { name: 'tmp', mountPath: '/tmp' },
      { name: 'secret', mountPath: SECRET_PATH, readOnly: true },
      ...(filesystems ?? []).map((volume) => ({ name: volume.name, mountPath: volume.path, readOnly })),
    ],
    volumeDevices: devices?.map((volume) => ({ name: volume.name, devicePath: volume.path })),
    securityContext: {
      ...{ allowPrivilegeEscalation: false, readOnlyRootFilesystem: true },
      capabilities: {
        drop: ['ALL'],
        add: user.runAsNonRoot ? [] : CAPABILITIES_OF_ROOT[readOnly ? 'reading' : 'writing'],
      },
    },
  };
  const metadata = { ...servingMetadata(owner), name };
  const pod = {
    ...{ restartPolicy: 'Never', automountServiceAccountToken: false, enableServiceLinks: false },
    nodeSelector: { 'kubernetes.io/os': 'linux' },
    securityContext: securityContextOf(user, readOnly),
    tolerations: tolerationsFor(node),
    containers: [container],
    volumes: [
      { name: 'tmp', emptyDir: {} },
      { name: 'secret', secret: { secretName, optional: true } },
      ...volumes.map((volume) => ({
        name: volume.name,
        persistentVolumeClaim: { claimName: volume.claimName, readOnly },
      })),
    ],
  };
  return { metadata, spec: { backoffLimit: 0, template: { metadata: { labels: metadata.labels }, spec: pod } } };
}

function securityContextOf(user: JobUser, readOnly: boolean): Pod['spec']['securityContext'] {
  const { runAsNonRoot, runAsUser, runAsGroup, fsGroup, supplementalGroups = [], seLinuxLevel: level } = user;
  // Only root can write to a new filesystem, until the kubelet has given it to a group.
  const owningGroup = fsGroup ?? (runAsNonRoot ? (runAsGroup ?? runAsUser ?? IMAGE_USER) : undefined);
  return {
    ...{ runAsNonRoot, runAsUser: runAsNonRoot ? runAsUser : 0, runAsGroup },
    ...(readOnly
      ? { supplementalGroups: [...supplementalGroups, fsGroup ?? []].flat() }
      : { supplementalGroups, fsGroup: owningGroup }),
    seLinuxOptions: level ? { level } : undefined,
    seccompProfile: { type: 'RuntimeDefault' },
  };
}

/** The Job can run only where its volumes are. It does not stay on a node that Kubernetes has found to be dead. */
function tolerationsFor(node: Node | undefined): Pod['spec']['tolerations'] {
  const taints = node?.spec?.taints?.filter(
    ({ key, effect }) => effect === 'NoSchedule' || !key.startsWith('node.kubernetes.io/'),
  );
  return taints?.map(({ key, effect }) => ({ key, effect, operator: 'Exists' }));
}
