import type { Command } from 'commander';
import { leakedVolumes, successorOf, type LeakedVolume } from '../../api/leaked-volume.ts';
import type { RestoreStatus } from '../../api/local-restore.ts';
import { describeOrigin, originOf } from '../../binding/records.ts';
import { ignoreForbidden } from '../../kube/errors.ts';
import { findLeak } from '../leaks/records.ts';
import { planByController, planResumption } from '../restore/plan.ts';
import { requestFor } from '../restore/request.ts';
import { named } from '../shared/cluster.ts';
import { allNamespacesFlag, changingCommand, type ChangeFlags } from '../shared/command.ts';
import { runPlan, type Plan } from '../shared/plan.ts';
import { withSession, type Session } from '../shared/session.ts';
import { targetsOf, type Target } from '../shared/target.ts';
import { handOver, needsHandOver, planHandOver, recordNamesIn } from './hand-over.ts';
import { showDeleted } from './list.ts';

type Flags = ChangeFlags & { all?: boolean; replace?: boolean; allNamespaces?: boolean };

export function addUndeleteCommand(program: Command): void {
  changingCommand(program, 'undelete', {
    summary: 'Bring back deleted claims and snapshots with their data, or list them.',
    details:
      "Creates a LocalRestore, and follows it. It works for as long as the pool's deletionDelay keeps the data. For an administrator it makes the namespace again if need be.",
    examples: {
      'What can be brought back, and until when': 'undelete',
      'After the wrong namespace was deleted': 'undelete --all -n db',
      'When a StatefulSet has made a new, empty claim': 'undelete pvc/data-db-0 -n db --replace',
    },
  })
    .argument('[targets...]', "pvc/NAME or snapshot/NAME, or a record's name", targetsOf('record', 'claim', 'snapshot'))
    .option('--all', 'every deleted claim and snapshot of the namespace')
    .option('--replace', 'where a new claim has the name, restart its pods on the old data, and keep the new on record')
    .addOption(allNamespacesFlag().conflicts('all'))
    .action((targets: Target[], flags: Flags) => {
      if (flags.allNamespaces && targets.length > 0) throw new Error('-A is for the list: name the namespace with -n');
      if (flags.all && targets.length > 0) throw new Error('either name what to undelete, or use --all');
      if (flags.all ?? targets.length > 0) return runPlan(flags, (session) => planUndelete(session, targets, flags));
      if (flags.replace) throw new Error('--replace needs a claim, a record or --all');
      return withSession(flags, (session) => showDeleted(session, flags));
    });
}

async function planUndelete(session: Session, targets: Target[], flags: Flags): Promise<Plan> {
  const { client } = session;
  const namesOf = (kind: Target['kind']) => {
    const names = [...new Set(targets.filter((target) => target.kind === kind).map(({ name }) => name))].sort();
    return names.length > 0 ? names : undefined;
  };
  const deleted = { claimNames: namesOf('claim'), snapshotNames: namesOf('snapshot'), recordNames: namesOf('record') };
  // Only an administrator may read records.
  const records = await client.list(leakedVolumes).catch(ignoreForbidden);
  const namespace = records ? namespaceOf(session, targets, records) : session.namespace;
  const request = requestFor('undelete', namespace, { deleted, replace: flags.replace ?? false });
  const resumption = await planResumption(session, request);
  if (resumption) return resumption;
  if (records && (await needsHandOver(client, namespace, records)))
    return planHandOver(session, request, flags.timeout);
  // The check of a key may fail, and its Secret take long to find. The data must not be purged meanwhile.
  const hasKey = ({ claims = [], snapshots = [] }: RestoreStatus) => [...claims, ...snapshots].some(({ key }) => key);
  const keepData = (status: RestoreStatus) =>
    records && hasKey(status) ? [handOver(client, namespace, recordNamesIn(status))] : [];
  return planByController(session, request, flags, keepData);
}

/** A record's name tells its namespace, so that needs no -n. */
function namespaceOf(session: Session, targets: Target[], records: LeakedVolume[]): string {
  const found = targets.flatMap(({ kind, name }) => {
    if (kind !== 'record') return session.namespace;
    // An earlier run may have brought the data back. That is no error, unless the name is that of what the data was.
    const isFormerName = records.some(({ spec }) => [spec.formerOwner?.name, spec.formerClaim?.name].includes(name));
    const record = isFormerName ? findLeak(records, name) : named(records, name);
    if (!record) return [];
    const origin = originOf(record);
    if (!origin) {
      const cause = successorOf(record) ? 'is what a move has left behind, and has no claim' : 'never had a claim';
      throw new Error(
        `the data of ${name} ${cause}: give it one with kubectl localvolume leaks recover ${name} --claim NAME`,
      );
    }
    session.requireCovered(describeOrigin(origin), origin.namespace);
    return origin.namespace;
  });
  const [namespace = session.namespace, other] = new Set(found);
  if (other)
    throw new Error(`these belong to the namespaces ${namespace} and ${other}: undelete each one's by themselves`);
  return namespace;
}
