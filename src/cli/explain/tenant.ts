// What can be told from one namespace's own objects, for users who may read no others. The controller repeats a volume's
// fault in a condition of its claim for their sake.
import { findCondition } from '../../api/conditions.ts';
import { lastGoodBackup, type LocalBackup } from '../../api/local-backup.ts';
import type { LocalRestore } from '../../api/local-restore.ts';
import { localSnapshots, type LocalSnapshot } from '../../api/local-snapshot.ts';
import { VOLUME_FAULT } from '../../api/names.ts';
import { isDeleting } from '../../api/owner.ts';
import { claimNamesOf } from '../../kube/objects.ts';
import { claims, keyOf, pods, type Claim, type Pod } from '../../kube/types.ts';
import { isTemporaryClaim, listVisibleBackups } from '../shared/backups.ts';
import { named } from '../shared/cluster.ts';
import { listRestores, restoreOf } from '../shared/restores.ts';
import type { Session } from '../shared/session.ts';
import type { Target } from '../shared/target.ts';
import { troubleOf } from '../status/owners.ts';
import { latestWarnings } from '../shared/warnings.ts';
import { backupDetail, offerBackupToTenant, temporaryNote } from './backup.ts';
import { fault, type Facts, type Fault, type Link } from './chain.ts';
import { describeSize, filesystemGrowthFault, growthFault } from './claim.ts';
import type { Diagnosis } from './diagnose.ts';
import { plainPodLink, podSymptom } from './pod.ts';
import { deletePodCommands, remedy } from './remedies.ts';
import { withRestore } from './restore.ts';
import { restorableNote, snapshotLink } from './snapshot.ts';

export interface TenantView {
  namespace: string;
  now: number;
  claims: Claim[];
  pods: Pod[];
  snapshots: LocalSnapshot[];
  restores: LocalRestore[];
  /** Undefined if the user may not read them. */
  backups?: LocalBackup[];
  warnings: Facts['warnings'];
}

export const LIMITED_VIEW =
  "With your rights, nodes, pools and the operator itself are not checked. An administrator's run checks those too.";

export async function readTenantView({ client, namespace }: Session): Promise<TenantView> {
  const [claimList, podList, snapshots, restores, backups, warnings] = await Promise.all([
    client.list(claims, { namespace }),
    client.list(pods, { namespace }),
    client.list(localSnapshots, { namespace }),
    listRestores(client, namespace),
    listVisibleBackups(client, namespace),
    latestWarnings(client, { namespace, fieldSelector: 'type=Warning' }),
  ]);
  return { namespace, now: client.now(), claims: claimList, pods: podList, snapshots, restores, backups, warnings };
}

export function explainToTenant(view: TenantView, { kind, name }: Target): Diagnosis[] {
  if (kind === 'snapshot') return [diagnoseSnapshot(view, name)];
  if (kind === 'claim')
    return [
      diagnoseClaim(
        view,
        name,
        view.pods.filter((pod) => claimNamesOf(pod).includes(name)),
      ),
    ];
  const pod = named(view.pods, name);
  if (!pod) throw new Error(`there is no pod ${name} in namespace ${view.namespace}`);
  if (claimNamesOf(pod).length === 0) throw new Error(`pod ${name} uses no claim`);
  return claimNamesOf(pod).map((claimName) => diagnoseClaim(view, claimName, [pod]));
}

const seeDeleted = (namespace: string) =>
  remedy('To see what can be brought back', ['localvolume', 'undelete', '-n', namespace]);

function diagnosisOf(links: Link[], note = fault('LimitedView', LIMITED_VIEW)): Diagnosis {
  const found = links.find((link) => link.fault)?.fault;
  const unbroken = links.some((link) => link.waiting) ? 'Waiting' : 'Healthy';
  return { verdict: found ? 'Broken' : unbroken, links, fault: found, note };
}

export function diagnoseClaim(view: TenantView, name: string, users: Pod[]): Diagnosis {
  const claim = named(view.claims, name);
  const key = keyOf({ namespace: view.namespace, name });
  const missing = fault('ClaimNotFound', `Claim ${key} does not exist.`, seeDeleted(view.namespace));
  const own: Link[] = claim
    ? claimLinks(view, claim, users)
    : [{ kind: 'Claim', name: key, detail: 'does not exist', fault: missing }];
  const isExplained = own.some((link) => link.fault);
  const links = [
    ...users.map((pod) => ({ ...plainPodLink(pod), fault: isExplained ? undefined : podSymptom(view, pod) })),
    ...own,
  ];
  const restore = restoreOf(view.restores, name);
  const [owner] = claim && isTemporaryClaim(claim) ? (claim.metadata.ownerReferences ?? []) : [];
  const note = owner && temporaryNote({ kind: owner.kind, namespace: view.namespace, name: owner.name });
  return diagnosisOf(restore ? withRestore(links, restore, name, view.now) : links, note);
}

function claimLinks(view: TenantView, claim: Claim, users: Pod[]): Link[] {
  const { metadata, spec, status } = claim;
  const phase = isDeleting(claim) ? 'Terminating' : (status?.phase ?? 'Pending');
  const backup = lastGoodBackup(view.backups ?? [], metadata);
  const detail = `${phase}, ${describeSize(claim)}${backupDetail(backup, view.now)}`;
  const own: Link = {
    kind: 'Claim',
    name: keyOf(metadata),
    detail,
    waiting: phase !== 'Bound',
    fault: claimFault(view, claim, users),
  };
  if (!spec.volumeName || phase === 'Pending') return [own];
  const ofVolume = volumeFault(claim, restoreOf(view.restores, metadata.name) ? undefined : backup, view.now);
  return [
    own,
    {
      kind: 'PersistentVolume',
      name: spec.volumeName,
      detail: ofVolume?.reason ?? 'no fault is reported',
      fault: ofVolume,
    },
  ];
}

function volumeFault(claim: Claim, backup: LocalBackup | undefined, now: number): Fault | undefined {
  const { reason, message } = claim.status?.conditions?.find(({ type }) => type === VOLUME_FAULT) ?? {};
  const growth = growthFault(claim);
  if (!reason) return growth;
  const remount =
    reason === 'FilesystemFailed' &&
    'For that, scale its workload to zero, wait until its pods have gone, and scale it up. If that does not help, ask an administrator.';
  return fault(
    reason,
    [message, remount, growth?.message].filter(Boolean).join(' '),
    offerBackupToTenant(backup, reason, now),
  );
}

function claimFault({ warnings }: TenantView, claim: Claim, users: Pod[]): Fault | undefined {
  const { phase = 'Pending', conditions = [] } = claim.status ?? {};
  const holders = users.filter(({ spec }) => spec.nodeName);
  if (isDeleting(claim) && holders.length > 0) {
    const letGo = remedy(
      'To let it go, which destroys the data unless its class or pool keeps that',
      ...deletePodCommands(holders),
    );
    return fault('ClaimTerminating', 'The claim has been deleted, and Kubernetes keeps it while a pod uses it.', letGo);
  }
  if (phase === 'Lost')
    return fault(
      'ClaimLost',
      'Its PersistentVolume is away, as for a moment during a move. If this stays, ask an administrator.',
    );
  const warning = warnings[claim.metadata.uid];
  if (phase === 'Pending') return warning ? fault('ProvisioningFailed', warning) : undefined;
  const refusal = conditions.find(({ type }) => type === 'ControllerResizeError')?.message;
  return refusal ? fault('GrowthFailed', refusal) : filesystemGrowthFault(claim);
}

function diagnoseSnapshot({ namespace, snapshots, now }: TenantView, name: string): Diagnosis {
  const snapshot = named(snapshots, name);
  const key = keyOf({ namespace, name });
  if (!snapshot) {
    const missing = fault('SnapshotNotFound', `Snapshot ${key} does not exist.`, seeDeleted(namespace));
    return diagnosisOf([{ kind: 'Snapshot', name: key, detail: 'does not exist', fault: missing }]);
  }
  const trouble = troubleOf(snapshot, now);
  const link = { ...snapshotLink(snapshot, now), fault: trouble && fault(trouble.reason, trouble.message) };
  const isReady = findCondition(snapshot, 'Ready')?.status === 'True' && !isDeleting(snapshot);
  return diagnosisOf([link], isReady ? restorableNote(snapshot) : undefined);
}
