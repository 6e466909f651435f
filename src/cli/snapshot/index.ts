import type { Command } from 'commander';
import { findCondition } from '../../api/conditions.ts';
import { localSnapshots } from '../../api/local-snapshot.ts';
import { hasReason } from '../../api/reasons.ts';
import { keyOf } from '../../kube/types.ts';
import { parsedFlag, parseName } from '../../runtime/flags.ts';
import { changingCommand, type ChangeFlags } from '../shared/command.ts';
import { claimsOfInstant, stampedName } from '../shared/instant.ts';
import { runPlan, type Plan } from '../shared/plan.ts';
import { firstPending } from '../shared/progress.ts';
import type { Session } from '../shared/session.ts';
import { waitStep } from '../shared/steps.ts';
import { targetsOf, type Target } from '../shared/target.ts';
import { listOf } from '../shared/text.ts';

interface Flags extends ChangeFlags {
  name?: string;
}

export function addSnapshotCommand(program: Command): void {
  changingCommand(program, 'snapshot', {
    summary: "Take snapshots of a pod's claims, all at one instant.",
    details:
      'Creates a LocalSnapshot named GROUP-CLAIM for each claim. Writes are held while they are taken, for 20s at most.',
    examples: {
      "A database's data and WAL": 'snapshot pod/db-0 -n db',
      'Some claims, under a name of your own': 'snapshot pvc/data pvc/wal -n db --name before-upgrade',
    },
  })
    .argument('<target...>', 'pod/NAME or pvc/NAME', targetsOf('claim', 'pod'))
    .addOption(parsedFlag('--name <group>', "the group's name; else the first target's, with the time", parseName))
    .action((targets: Target[], flags: Flags) =>
      runPlan(flags, (session) => planSnapshot(session, targets, flags.name)),
    );
}

/** Reads only the namespace's own objects, so that whoever may edit the namespace can run it. */
async function planSnapshot(session: Session, targets: Target[], chosenName?: string): Promise<Plan> {
  const { client, namespace } = session;
  const claimNames = await claimsOfInstant(session, targets);
  const group = { name: chosenName ?? stampedName(session, targets), size: claimNames.length };
  const drafts = claimNames.map((claimName) => ({
    metadata: { namespace, name: `${group.name}-${claimName}` },
    spec: { claimName, group, deletionPolicy: 'Delete' as const },
  }));
  const names = drafts.map(({ metadata }) => metadata.name);
  const existing = await client.list(localSnapshots, { namespace });
  const taken = existing.find(({ metadata, spec }) => names.includes(metadata.name) || spec.group?.name === group.name);
  if (taken) throw new Error(`snapshot ${keyOf(taken.metadata)} has that name or group already: choose another --name`);

  const remove = session.kubectl(['delete', 'localsnapshots', ...names, '-n', namespace]);
  const pending = async ({ metadata }: (typeof drafts)[number]) => {
    const snapshot = await client.get(localSnapshots, metadata);
    if (!snapshot) throw new Error(`snapshot ${keyOf(metadata)} was deleted meanwhile`);
    const ready = findCondition(snapshot, 'Ready');
    if (ready && hasReason(ready, 'GroupFailed', 'Unsupported', 'NoRoom'))
      throw new Error(`snapshot ${keyOf(metadata)} was not taken. ${ready.message}\nTo remove the group: ${remove}`);
    return snapshot.status?.phase === 'Ready' ? undefined : (ready?.message ?? 'The operator has yet to take it up.');
  };
  const claimKeys = claimNames.map((name) => keyOf({ namespace, name }));
  return {
    title: `Take snapshots of ${listOf('claim', claimKeys)} at one instant`,
    steps: [
      {
        description: `Create ${listOf('LocalSnapshot', names)}`,
        run: () => Promise.all(drafts.map((draft) => client.create(localSnapshots, draft))),
      },
      waitStep('Wait until they are taken', () => firstPending(drafts, pending)),
    ],
    outcome: `Taken. To put them back: ${session.kubectl(['localvolume', 'restore', `group/${group.name}`, '-n', namespace])}`,
    details: { group: group.name, snapshots: names },
  };
}
