import { parseDuration } from '../../api/duration.ts';
import { derivedName } from '../../api/identity.ts';
import { DEFAULT_SWITCH_TIMEOUT, isOver, localMoves, type LocalMove } from '../../api/local-move.ts';
import type { LocalVolume } from '../../api/local-volume.ts';
import { toBytes } from '../../api/quantity.ts';
import { staysBehind } from '../../binding/movable.ts';
import { volumesOf } from '../shared/claims.ts';
import type { ChangeFlags } from '../shared/command.ts';
import type { Plan, Step } from '../shared/plan.ts';
import type { Progress } from '../shared/progress.ts';
import type { Session } from '../shared/session.ts';
import type { Target } from '../shared/target.ts';
import { failureOf, followMoves } from './display.ts';
import { describeGroup, groupsOf, readVolumesOn, type Group } from './survey.ts';

export interface MoveFlags extends ChangeFlags {
  to?: string;
  pool?: string;
  rate?: string;
  whenUnused?: boolean;
  switchTimeout?: string;
  wait: boolean;
}

export async function planMove(session: Session, targets: Target[], flags: MoveFlags): Promise<Plan> {
  const wanted = (await Promise.all(targets.map((target) => volumesOf(session, target)))).flat();
  const [{ spec }] = wanted as [LocalVolume];
  const [underWay] = wanted.flatMap(({ status }) => (status?.move && !status.move.restore ? status.move.name : []));
  if (underWay) {
    await refuseUnmetFlags(session, underWay, wanted, flags);
    return planFollowing(session, underWay, flags);
  }
  const elsewhere = wanted.find((volume) => volume.spec.nodeName !== spec.nodeName);
  if (elsewhere)
    throw new Error(
      `these are on nodes ${spec.nodeName} and ${elsewhere.spec.nodeName}: move each node's by themselves`,
    );

  const group = await groupFor(session, wanted, flags.to === spec.nodeName);
  const isThere = ({ spec: { nodeName, poolName } }: LocalVolume) =>
    nodeName === flags.to && poolName === (flags.pool ?? poolName);
  const title = `Move ${describeGroup(group)}`;
  if (group.volumes.every(isThere)) return { title, steps: [], outcome: `They are on node ${spec.nodeName} already.` };
  if (group.refusal) throw new Error(group.refusal);

  const volumeNames = group.volumes.map(({ metadata }) => metadata.name);
  const name = derivedName(spec.claimRef?.name ?? volumeNames[0] ?? '', crypto.randomUUID());
  const cutover = flags.whenUnused ? 'WhenUnused' : 'Evict';
  const moveSpec = {
    volumeNames,
    nodeName: flags.to,
    poolName: flags.pool,
    bytesPerSecond: flags.rate,
    cutover,
    switchTimeout: flags.switchTimeout ?? DEFAULT_SWITCH_TIMEOUT,
  } as const;
  const where = [flags.to ? `node ${flags.to}` : 'a node where they fit', flags.pool && `pool ${flags.pool}`].filter(
    Boolean,
  );
  const create: Step = {
    description: `Create LocalMove ${name}, from node ${spec.nodeName} to ${where.join(', ')}`,
    run: () => session.client.create(localMoves, { metadata: { name }, spec: moveSpec }),
  };
  const following = planFollowing(session, name, flags);
  const evicts = group.pods.length > 0 && !flags.whenUnused;
  const warnings = [
    evicts && 'When little is left to copy, the pod is evicted, and is down until it has started again.',
  ];
  return { ...following, title, warnings, steps: [create, ...following.steps], details: { move: name, volumeNames } };
}

/** A second run follows the move of the first. It must not report success for a move that does something else. */
async function refuseUnmetFlags(session: Session, name: string, wanted: LocalVolume[], flags: MoveFlags) {
  const move = await session.client.get(localMoves, { name });
  if (!move) throw new Error(`LocalMove ${name} is being called off: run this again when that has ended`);
  const unmet = unmetFlags(move, wanted, flags);
  if (unmet.length === 0) return;
  const [edit, callOff] = ['edit', 'delete'].map((verb) => session.kubectl([verb, 'localmove', name]));
  throw new Error(
    `LocalMove ${name} is under way, without ${unmet.join(', ')}. Leave that out to follow it.\n` +
      `To change its rate, cutover or time-out: ${edit ?? ''}\nTo call it off: ${callOff ?? ''}`,
  );
}

function unmetFlags({ spec, status }: LocalMove, wanted: LocalVolume[], flags: MoveFlags) {
  const poolOf = (volume: LocalVolume) => spec.poolName ?? volume.spec.poolName;
  const others = wanted.filter(({ metadata }) => !spec.volumeNames.includes(metadata.name));
  return [
    ...others.map(({ metadata }) => `LocalVolume ${metadata.name}`),
    flags.to && flags.to !== (status?.nodeName ?? spec.nodeName) && `--to ${flags.to}`,
    flags.pool && wanted.some((volume) => poolOf(volume) !== flags.pool) && `--pool ${flags.pool}`,
    flags.rate && toBytes(flags.rate) !== toBytes(spec.bytesPerSecond ?? 0) && `--rate ${flags.rate}`,
    flags.whenUnused && spec.cutover !== 'WhenUnused' && '--when-unused',
    flags.switchTimeout &&
      parseDuration(flags.switchTimeout) !== parseDuration(spec.switchTimeout) &&
      `--switch-timeout ${flags.switchTimeout}`,
  ].filter(Boolean);
}

function planFollowing(session: Session, name: string, flags: MoveFlags): Plan {
  const title = `Follow LocalMove ${name}, which is under way`;
  const hint = `To call it off before the switch: ${session.kubectl(['delete', 'localmove', name])}`;
  if (!flags.wait)
    return { title, steps: [], outcome: `LocalMove ${name} is under way. ${hint}`, details: { move: name } };
  const run = async (progress: Progress) => {
    progress.note(`Ctrl-C leaves it running. ${hint}`);
    let failure: string | undefined;
    await followMoves(progress, async () => {
      const move = await session.client.get(localMoves, { name });
      if (!move) throw new Error(`LocalMove ${name} has been deleted`);
      if (move.status?.phase === 'Failed') failure = failureOf(move);
      return { moves: [move], done: isOver(move) };
    });
    if (failure) throw new Error(failure);
  };
  const outcome = 'Moved. The former storage is kept for a while: kubectl get leakedvolumes';
  return { title, steps: [{ description: 'Wait for the copy and the switch', run }], outcome, details: { move: name } };
}

/** Returns the named volumes. Unless they are `staying` on their node, it adds the other volumes of their pods. */
async function groupFor(session: Session, wanted: LocalVolume[], staying: boolean): Promise<Group> {
  const isWanted = ({ metadata }: LocalVolume) => wanted.some((volume) => volume.metadata.uid === metadata.uid);
  const nodeName = wanted[0]?.spec.nodeName ?? '';
  const all = await readVolumesOn(session, nodeName);
  const facts = all.filter((each) => isWanted(each.volume) || (!staying && !staysBehind(each)));
  const groups = (await groupsOf(session, nodeName, facts)).filter(({ volumes }) => volumes.some(isWanted));
  return {
    volumes: groups.flatMap(({ volumes }) => volumes),
    pods: groups.flatMap(({ pods: users }) => users),
    refusal: groups.find(({ refusal }) => refusal)?.refusal,
  };
}
