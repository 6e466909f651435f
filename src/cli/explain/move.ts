import { findCondition } from '../../api/conditions.ts';
import { isLastCopy } from '../../api/leaked-volume.ts';
import { isOver } from '../../api/local-move.ts';
import { isDeleting } from '../../api/owner.ts';
import { isStorageLost } from '../../api/reasons.ts';
import { sameClaimName } from '../../binding/claims.ts';
import { newestFirst } from '../../binding/records.ts';
import {
  describeKeptSource,
  fallbackName,
  isAttachable,
  keptSourceOf,
  recoverBeside,
  sourceIn,
} from '../abandon/kept-source.ts';
import { describeProgress } from '../move/display.ts';
import { obstacleOf } from '../shared/moves.ts';
import { troubleOf } from '../status/owners.ts';
import { STALLED_AFTER_MS } from '../status/problem.ts';
import { fault, type Facts, type Fault, type Link } from './chain.ts';
import { remedy } from './remedies.ts';

/** Returns a link for the volume's move, if one is under way. */
export function moveLink({ move, operator }: Facts): Link | undefined {
  if (!move || isOver(move)) return undefined;
  const { metadata, status } = move;
  const obstacle = obstacleOf(move, operator.now, STALLED_AFTER_MS);
  const callOff =
    !status?.committed && remedy('To call it off, and stay on the source', ['delete', 'localmove', metadata.name]);
  const budgets =
    obstacle?.reason === 'EvictionBlocked' &&
    remedy('To see the disruption budgets', ['get', 'pdb', '--all-namespaces']);
  return {
    kind: 'Move',
    name: metadata.name,
    detail: `${status?.phase ?? 'Pending'}: ${describeProgress(move)}`,
    waiting: true,
    fault: obstacle && fault(obstacle.reason, `The move waits. ${obstacle.message}`, budgets, callOff),
  };
}

/** If the fault's last remedy gives the volume up, inserts a better one before it: going back to a move's kept source. */
export function offerKeptSource({ volume, leaks, operator }: Facts, found: Fault): Fault {
  const source = volume && keptSourceOf(volume, leaks, operator);
  const claim = volume?.spec.claimRef;
  const giveUp = found.remedies.at(-1);
  if (!source || !claim || !giveUp) return found;
  const kept = `${describeKeptSource(source, operator.now)}, from node ${source.place.nodeName}`;
  const offer = (purpose: string, command: string[]) => ({
    ...found,
    remedies: found.remedies.toSpliced(-1, 0, remedy(purpose, command)),
  });
  const abandon = giveUp.commands.find((command) => command[1] === 'abandon');
  if (abandon) return offer(`If the node will not come back, go on with ${kept}`, [...abandon, '--use-kept-source']);
  const storageReady = findCondition(volume, 'StorageReady');
  if (!source.leftAt || found.reason !== storageReady?.reason || !isStorageLost(storageReady)) return found;
  return offer(`Before you give it up, let the next claim of its name have ${kept}`, [
    ...['localvolume', 'leaks', 'recover', source.recordName, '--name', fallbackName(volume)],
    ...['--claim', claim.name, '-n', claim.namespace],
  ]);
}

/** Points to the kept source of the claim's lost volume. A claim that has started again looks healthy, but is empty. */
export function lastCopyNote({ claimName, volume, leaks, operator }: Facts): Fault | undefined {
  if (!claimName) return undefined;
  const ofEarlierVolumes = leaks.filter(({ spec }) => spec.successor?.uid !== volume?.metadata.uid);
  const lastCopies = ofEarlierVolumes.filter((each) => isLastCopy(each) && isAttachable(each));
  const [record] = newestFirst(lastCopies.filter(({ spec }) => sameClaimName(spec.successor?.claim, claimName)));
  if (!record) return undefined;
  if (findCondition(record, 'Superseded')?.reason === 'NewerCopyReturned') {
    const newer = leaks.find(({ spec }) => spec.volumeID === record.spec.successor?.volumeID);
    const found = `An earlier volume of this claim was given up, and its data is back on node ${newer?.spec.nodeName ?? ''}.`;
    const reach = newer && remedy('To reach that through a new claim', recoverBeside(sourceIn(newer), claimName));
    return reach && fault('EarlierDataKept', `${found} Record ${record.metadata.name} is only an older copy.`, reach);
  }
  const source = sourceIn(record);
  return fault(
    'LastCopyKept',
    `An earlier volume of this claim was lost. Node ${record.spec.nodeName} keeps ${describeKeptSource(source, operator.now)}.`,
    remedy('To reach that through a new claim', recoverBeside(source, claimName)),
  );
}

export function failedMoveNote({ move }: Facts): Fault | undefined {
  const complete = move?.status?.phase === 'Failed' ? findCondition(move, 'Complete') : undefined;
  if (!move || !complete) return undefined;
  const { name } = move.metadata;
  return fault(
    complete.reason,
    `Its last move, ${name}, has failed. ${complete.message}`,
    remedy('To forget that', ['delete', 'localmove', name]),
  );
}

/** Tells of a replica that a failed move has left, and whose deletion is held up. */
export function leftReplicaNote({ replicas = [], operator }: Facts): Fault | undefined {
  const [note] = replicas.filter(isDeleting).flatMap((replica) => {
    const trouble = troubleOf(replica, operator.now);
    const { metadata, spec } = replica;
    const cause = `Its former LocalReplica ${metadata.name} still takes up room on node ${spec.nodeName}.`;
    const look = remedy('To see it', ['describe', 'localreplica', metadata.name]);
    return trouble ? fault(trouble.reason, `${cause} ${trouble.message}`, look) : [];
  });
  return note;
}
