import { findCondition } from '../../api/conditions.ts';
import { isOver, localMoves, type LocalMove } from '../../api/local-move.ts';
import { isShared, localPools } from '../../api/local-pool.ts';
import { localSnapshots } from '../../api/local-snapshot.ts';
import { isTemporary, localVolumes, type LocalVolume } from '../../api/local-volume.ts';
import { Annotation, isEvacuated } from '../../api/names.ts';
import { isDeleting } from '../../api/owner.ts';
import { isGenericEphemeral } from '../../binding/claim-copy.ts';
import { staysBehind, type MovableFacts } from '../../binding/movable.ts';
import { describeOrigin, describeRetention } from '../../binding/records.ts';
import { keyOf, nodes, type Node } from '../../kube/types.ts';
import { retain } from '../explain/remedies.ts';
import { describeLeak } from '../leaks/records.ts';
import { readRecords } from '../leaks/select.ts';
import { named } from '../shared/cluster.ts';
import type { ChangeFlags } from '../shared/command.ts';
import { listReplicas } from '../shared/moves.ts';
import type { Plan, Step, Warnings } from '../shared/plan.ts';
import { patchShown, retryOnConflict, type Progress } from '../shared/progress.ts';
import type { Session } from '../shared/session.ts';
import { count, sentence } from '../shared/text.ts';
import { failureOf, followMoves } from './display.ts';
import { describeGroup, groupsOf, readVolumesOn, type Group } from './survey.ts';

export interface DrainFlags extends ChangeFlags {
  cancel?: boolean;
  wait: boolean;
}

export async function planDrain(session: Session, nodeName: string, flags: DrainFlags): Promise<Plan> {
  const { client } = session;
  const node = await client.get(nodes, { name: nodeName });
  if (!node) throw new Error(`there is no node ${nodeName}`);
  if (flags.cancel) return planCancel(session, node);

  const all = await readVolumesOn(session, nodeName);
  const moving = all.filter((facts) => !staysBehind(facts));
  const groups = await groupsOf(session, nodeName, moving);
  const [first] = groups;
  let leftBehind = await readLeftBehind(session, nodeName, all);
  if (!first) refuseIfInUse(nodeName, leftBehind);
  if (first?.refusal && groups.every(({ refusal }) => refusal))
    throw new Error(`nothing on node ${nodeName} can move. ${first.refusal}`);
  const staying = new Set(all.filter(staysBehind).map(({ volume }) => volume.metadata.uid));
  const steps: Step[] = [
    {
      description: `Cordon node ${nodeName}, and set ${Annotation.evacuate} on it`,
      run: () => begin(session, node),
    },
  ];
  const moves = groups.filter(({ refusal }) => !refusal).map((group) => `\n       ${describeGroup(group)}`);
  if (flags.wait && first) {
    const run = (progress: Progress) => awaitEmpty(session, nodeName, staying, progress);
    steps.push({ description: `Move, two pods at a time:${moves.join('')}`, run });
  }
  const follows = flags.wait || !first;
  if (follows || leftBehind.inUse.length > 0) {
    // The data is read again, because a volume may be deleted while the others move, and each move leaves its source.
    const run = async () => {
      leftBehind = await readLeftBehind(session, nodeName, await readVolumesOn(session, nodeName));
      refuseIfInUse(nodeName, leftBehind);
    };
    steps.push({ description: 'Check that no data which stays is in use', run });
  }
  const rest = session.kubectl(['drain', nodeName, '--ignore-daemonsets']);
  return {
    title: `Move ${count(groups.flatMap(({ volumes }) => volumes).length, 'volume')} off node ${nodeName}`,
    warnings: warningsFor(groups, leftBehind),
    steps,
    outcome: () =>
      [
        follows
          ? `No volume ties a pod to node ${nodeName}. For its other pods: ${rest}`
          : 'The evacuation has begun. To follow it: kubectl get localmoves',
        ...describeIdle(leftBehind),
      ].join('\n'),
    details: {
      groups: groups.map(({ volumes, refusal }) => ({
        volumeNames: volumes.map(({ metadata }) => metadata.name),
        refusal,
      })),
    },
  };
}

function warningsFor(groups: Group[], leftBehind: LeftBehind): Warnings {
  return [
    groups.some(({ pods }) => pods.length > 0) &&
      'Each pod is evicted when little of its data is left to copy, as its disruption budget allows.',
    ...groups.map((group) => group.refusal && `The ${describeGroup(group)} will stay. ${group.refusal}`),
    ...leftBehind.inUse.map((line) => `This is in use, and cannot move: ${line}`),
    ...describeIdle(leftBehind),
  ];
}

function describeIdle({ idle }: LeftBehind): string[] {
  return idle.length > 0 ? [['This data does not move, and is lost if the node is:', ...idle].join('\n  ')] : [];
}

function refuseIfInUse(nodeName: string, leftBehind: LeftBehind): void {
  if (leftBehind.inUse.length === 0) return;
  const inUse = [`data that is in use cannot leave node ${nodeName}:`, ...leftBehind.inUse].join('\n  ');
  throw new Error([inUse, ...describeIdle(leftBehind)].join('\n'));
}

async function movesOff({ client }: Session, nodeName: string): Promise<LocalMove[]> {
  const moves = await client.list(localMoves);
  return moves.filter(
    (move) =>
      move.metadata.annotations?.[Annotation.evacuating] === nodeName ||
      (move.status?.fromNodeName === nodeName && !isOver(move)),
  );
}

/** Also deletes failed moves, so that the operator retries them at once: the user has probably mended the cause. */
async function begin(session: Session, node: Node): Promise<void> {
  const { client } = session;
  await patchShown(client, nodes, node, {
    metadata: { annotations: { [Annotation.evacuate]: 'true' } },
    spec: { unschedulable: true },
  });
  await retryOnConflict(async () => {
    for (const move of await movesOff(session, node.metadata.name))
      if (move.status?.phase === 'Failed') await client.delete(localMoves, move);
  });
}

async function awaitEmpty(session: Session, nodeName: string, staying: Set<string>, progress: Progress): Promise<void> {
  let failed: LocalMove[] = [];
  await followMoves(progress, async () => {
    // Volumes are listed before moves. So if a volume has just left the node, its move is seen and waited for.
    const volumes = await session.client.list(localVolumes, { fieldSelector: `spec.nodeName=${nodeName}` });
    const moves = (await movesOff(session, nodeName)).filter((move) => !isDeleting(move));
    // A backup may begin meanwhile, and no move takes its temporary volumes.
    const left = volumes.filter(
      (volume) => !staying.has(volume.metadata.uid) && !isDeleting(volume) && !isTemporary(volume),
    );
    const failureFor = ({ metadata }: LocalVolume) =>
      moves.find(({ spec, status }) => status?.phase === 'Failed' && spec.volumeNames.includes(metadata.name));
    failed = [...new Set(left.flatMap((volume) => failureFor(volume) ?? []))];
    return { moves, done: moves.every(isOver) && left.every(failureFor) };
  });
  if (failed.length === 0) return;
  const again = `Mend the cause and run this again. The operator itself retries only what has stopped no pod. To give up: ${session.kubectl(['localvolume', 'drain', nodeName, '--cancel'])}`;
  throw new Error([`some volumes are still on node ${nodeName}.`, ...failed.map(failureOf), again].join('\n'));
}

function planCancel({ client }: Session, node: Node): Plan {
  const { name } = node.metadata;
  const title = `Call off the evacuation of node ${name}`;
  if (!isEvacuated(node)) return { title, steps: [], outcome: `Node ${name} is not being evacuated.` };
  const patch = { metadata: { annotations: { [Annotation.evacuate]: null } }, spec: { unschedulable: null } };
  return {
    title,
    steps: [
      {
        description: `Remove ${Annotation.evacuate} from node ${name}, and uncordon it`,
        run: () => patchShown(client, nodes, node, patch),
      },
    ],
    outcome: 'Moves that have not switched yet are called off. What has moved stays where it is now.',
  };
}

/** One line of text for each volume, snapshot, replica or record. */
interface LeftBehind {
  /** A claim still needs it, or something on the node has it open. */
  inUse: string[];
  idle: string[];
}

interface Item {
  line: string;
  isInUse: boolean;
}

/** Finds the data that an evacuation leaves on its node. */
async function readLeftBehind(session: Session, nodeName: string, volumes: MovableFacts[]): Promise<LeftBehind> {
  const { client } = session;
  const [snapshots, replicas, pools] = await Promise.all([
    client.list(localSnapshots, { fieldSelector: `spec.nodeName=${nodeName}` }),
    listReplicas(client, nodeName),
    client.list(localPools),
  ]);
  // A record is written before its volume goes, so data that passes from one to the other is seen at least once.
  const records = await readRecords(session, nodeName);
  const isOnNode = (poolName?: string) => !isShared(named(pools, poolName));
  const items: Item[] = [
    ...volumes
      .filter((facts) => staysBehind(facts) && !isShared(facts.pool))
      .flatMap((facts) => ofVolume(session, facts)),
    ...snapshots
      .filter(({ spec }) => isOnNode(spec.poolName))
      .map(({ metadata }) => ({ line: `snapshot ${keyOf(metadata)}`, isInUse: false })),
    ...replicas.map(({ metadata, spec }) => ({
      line: `LocalReplica ${metadata.name}, a copy of LocalVolume ${spec.volume.name}`,
      isInUse: false,
    })),
    ...records
      .filter(({ leak }) => isOnNode(leak.spec.poolName))
      .map(({ leak, origin }) => {
        const holder = findCondition(leak, 'InUse');
        const isInUse = holder?.status === 'True';
        const source = leak.spec.reason === 'Moved' && origin ? `, ${describeOrigin(origin)} before its move` : '';
        const state = isInUse ? `. ${sentence(holder.message)}` : `, ${describeRetention(leak, client.now())}`;
        return { line: `record ${describeLeak(leak)}${source}${state}`, isInUse };
      }),
  ];
  const lines = (isInUse: boolean) => items.filter((each) => each.isInUse === isInUse).map(({ line }) => line);
  return { inUse: lines(true), idle: lines(false) };
}

function ofVolume(session: Session, { volume, claim }: MovableFacts): Item[] {
  const it = `LocalVolume ${volume.metadata.name}`;
  const { temporaryFor } = volume.spec;
  if (temporaryFor)
    return [{ line: `${it}, which only serves ${temporaryFor.kind} ${keyOf(temporaryFor)}`, isInUse: false }];
  if (claim && isGenericEphemeral(claim))
    return [{ line: `claim ${keyOf(claim.metadata)}, which goes with its pod`, isInUse: false }];
  // All that is left besides deleted volumes is a discovered disk that nobody has claimed, which holds no data.
  if (!isDeleting(volume)) return [];
  if (claim) {
    const advice = `To keep the data, so that it can move: ${session.kubectl(retain(volume))}`;
    return [{ line: `claim ${keyOf(claim.metadata)}, whose ${it} has been deleted. ${advice}`, isInUse: true }];
  }
  const holder = findCondition(volume, 'InUse');
  const isInUse = holder?.status === 'True';
  return [{ line: `${it}, which is being deleted${isInUse ? `. ${sentence(holder.message)}` : ''}`, isInUse }];
}
