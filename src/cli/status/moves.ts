import { findCondition } from '../../api/conditions.ts';
import { isOver } from '../../api/local-move.ts';
import { keyOf } from '../../kube/types.ts';
import { describeProgress } from '../move/display.ts';
import { named } from '../shared/cluster.ts';
import { moveOf, obstacleOf } from '../shared/moves.ts';
import type { Overview } from './overview.ts';
import { STALLED_AFTER_MS, type Problem } from './problem.ts';

/** A failure is listed for this long. Its volumes work, so nobody has to delete the LocalMove. */
const FAILURE_SHOWN_MS = 3_600_000;

export function moveProblems({ moves, volumes, operator: { now } }: Overview): Problem[] {
  return moves.flatMap((move) => {
    const { metadata, spec, status } = move;
    const isLatest = volumes.some(
      (volume) => spec.volumeNames.includes(volume.metadata.name) && moveOf(moves, volume) === move,
    );
    const hasJustFailed =
      status?.phase === 'Failed' && isLatest && now - Date.parse(status.completionTime ?? '') < FAILURE_SHOWN_MS;
    const trouble = hasJustFailed ? findCondition(move, 'Complete') : obstacleOf(move, now, STALLED_AFTER_MS);
    if (!trouble) return [];
    const command = ['localvolume', 'explain', spec.volumeNames[0] ?? ''];
    const claimRef = named(volumes, spec.volumeNames[0])?.spec.claimRef;
    const claim = claimRef && keyOf(claimRef);
    return { subject: `lmove/${metadata.name}`, claim, reason: trouble.reason, message: trouble.message, command };
  });
}

export function summarizeMoves({ moves }: Overview) {
  return moves
    .filter((move) => !isOver(move))
    .map((move) => {
      const { phase = 'Pending', fromNodeName, nodeName } = move.status ?? {};
      return { name: move.metadata.name, phase, fromNodeName, nodeName, progress: describeProgress(move) };
    });
}
