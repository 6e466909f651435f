import type { Command } from 'commander';
import { findCondition } from '../../api/conditions.ts';
import { age } from '../../api/duration.ts';
import { groupKeyOf, localSnapshots, scheduleNameOf, type LocalSnapshot } from '../../api/local-snapshot.ts';
import { isDeleting } from '../../api/owner.ts';
import { describeBytes } from '../../api/quantity.ts';
import { volumeSnapshotOf } from '../../binding/snapshot-content.ts';
import { isForbidden } from '../../kube/errors.ts';
import { allNamespacesFlag, readingCommand } from '../shared/command.ts';
import { readOperator } from '../shared/operator.ts';
import { withSession, type Session, type SessionFlags } from '../shared/session.ts';
import { targetOf, type Target } from '../shared/target.ts';
import { table } from '../shared/text.ts';

type Flags = SessionFlags & { allNamespaces?: boolean };

const HEADINGS = ['NAMESPACE', 'NAME', 'TAKEN', 'AGE', 'CLAIMS', 'HOLDS ALONE', 'SCHEDULE', 'STATE'];

export function addSnapshotsCommand(program: Command): void {
  readingCommand(program, 'snapshots', {
    summary: 'List what can be restored, with one line for each instant, the newest first.',
    details:
      'HOLDS ALONE is what removing only that one would have freed in its thin pool, when the blocks were last counted. Removing several can free far more, up to what `top` says that they book.',
    examples: { 'Those of a namespace': 'snapshots -n db', 'Those of one claim': 'snapshots pvc/data-db-0 -n db' },
  })
    .argument('[claim]', 'pvc/NAME', targetOf('claim'))
    .addOption(allNamespacesFlag())
    .action((target: Target | undefined, flags: Flags) => {
      if (target && flags.allNamespaces)
        throw new Error("-A is for the whole list: name the claim's namespace with -n");
      return withSession(flags, (session) => showSnapshots(session, target, flags));
    });
}

async function showSnapshots(session: Session, target: Target | undefined, flags: Flags): Promise<void> {
  const { snapshots, operatorNamespace } = await readSnapshots(session, flags);
  const groups = Map.groupBy(
    snapshots.filter((snapshot) => !isDeleting(snapshot)),
    (snapshot) => groupKeyOf(snapshot) ?? snapshot,
  );
  const instants = [...groups.values()]
    .map((members) => describeInstant(members, operatorNamespace))
    .filter(({ namespace, claims }) =>
      target ? namespace === session.namespace && claims.includes(target.name) : session.covers(namespace),
    )
    .sort((first, second) => second.time.localeCompare(first.time));
  const newest = instants.find(({ state }) => state === 'Ready');
  session.print({ snapshots: instants }, (style) => {
    if (instants.length === 0) return ['There are no snapshots. To take one: kubectl localvolume snapshot pod/NAME'];
    const rows = instants.map(({ namespace, name, time, isTaken, claims, exclusiveBytes, schedule = '-', state }) => [
      ...[namespace, name, isTaken ? time : '-', age(time, session.client.now()), claims.join(', ')],
      exclusiveBytes === undefined ? '-' : describeBytes(exclusiveBytes),
      ...[schedule, state === 'Ready' ? style.good(state) : style.warn(state)],
    ]);
    const restore = newest && session.kubectl(['localvolume', 'restore', newest.name, '-n', newest.namespace]);
    const shared =
      instants.length > 1 ? ['', 'Blocks that several snapshots share are freed with the last of them.'] : [];
    return [
      ...table([HEADINGS, ...rows]),
      ...shared,
      ...(restore ? ['', `To put one back, such as the newest: ${restore}`] : []),
    ];
  });
}

/** The storage of VolumeSnapshots is owned in the operator's namespace, which only an administrator can read. */
async function readSnapshots(session: Session, { allNamespaces }: Flags) {
  const { client, namespace } = session;
  try {
    const [snapshots, operator] = await Promise.all([client.list(localSnapshots), readOperator(session)]);
    return { snapshots, operatorNamespace: operator.namespace };
  } catch (error) {
    if (!isForbidden(error) || allNamespaces) throw error;
    return { snapshots: await client.list(localSnapshots, { namespace }) };
  }
}

function describeInstant(members: LocalSnapshot[], operatorNamespace: string | undefined) {
  const [first] = members as [LocalSnapshot];
  const { metadata, spec } = first;
  const creationTime = first.status?.creationTime;
  const volumeSnapshot = metadata.namespace === operatorNamespace ? volumeSnapshotOf(first) : undefined;
  const ownName = spec.group ? `group/${spec.group.name}` : `snapshot/${metadata.name}`;
  const unready = members.find(({ status }) => status?.phase !== 'Ready');
  const isWhole = members.length >= (spec.group?.size ?? 1);
  const blocks = members.flatMap(({ status }) => status?.blocks ?? []);
  return {
    namespace: (volumeSnapshot ?? metadata).namespace ?? '',
    /** What `restore` takes. */
    name: volumeSnapshot ? `volumesnapshot/${volumeSnapshot.name}` : ownName,
    time: creationTime ?? metadata.creationTimestamp,
    /** If not, `time` is when it was asked for. */
    isTaken: creationTime !== undefined,
    claims: members.map((member) => member.spec.claimName).sort(),
    snapshotNames: members.map((member) => member.metadata.name).sort(),
    exclusiveBytes:
      blocks.length === members.length
        ? blocks.reduce((sum, { exclusiveBytes }) => sum + exclusiveBytes, 0)
        : undefined,
    schedule: members.every(scheduleNameOf) ? scheduleNameOf(first) : undefined,
    state: unready ? (findCondition(unready, 'Ready')?.reason ?? 'Pending') : isWhole ? 'Ready' : 'Incomplete',
  };
}
