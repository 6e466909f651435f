import * as z from 'zod';
import { conditionsField, findCondition } from './conditions.ts';
import { conditionColumn, define, type Stored } from './definition.ts';
import * as field from './fields.ts';
import { rateRules } from './rate.ts';
import { hasReason } from './reasons.ts';

export const MAX_MOVED_TOGETHER = 64;
export const DEFAULT_SWITCH_TIMEOUT = '5m';

export const switchTimeout = field.text(
  'For how long the switch may make no progress before it is given up, and the pod starts on its former storage.',
  16,
  '^[1-9][0-9]{0,3}[smh]$',
  'must be a whole number of seconds, minutes or hours, such as 90s or 5m',
);

const spec = z
  .object({
    volumeNames: z
      .array(field.objectName('A LocalVolume.'))
      .min(1)
      .max(MAX_MOVED_TOGETHER)
      .meta({ description: 'The volumes, which move together.', 'x-kubernetes-list-type': 'set' }),
    nodeName: field.objectName('Where to. Left out: a node where they fit and their pod can run.').optional(),
    poolName: field.objectName('The pool there. Left out: each keeps its own.').optional(),
    cutover: z
      .enum(['Evict', 'WhenUnused'])
      .default('Evict')
      .describe('Evict stops the pod when little is left to copy. WhenUnused waits until someone else does.'),
    bytesPerSecond: field.quantity('The most that is copied in a second while the pod runs.').optional(),
    switchTimeout: switchTimeout.default(DEFAULT_SWITCH_TIMEOUT),
  })
  .meta({
    description: 'The move wanted. Deleting it before the switch calls it off.',
    ...field.rules(...field.immutable('volumeNames', 'nodeName', 'poolName'), ...rateRules('bytesPerSecond')),
  });

const movedVolume = z.object({
  name: z.string().max(253).describe('The LocalVolume.'),
  uid: z.string().max(64).describe('Its UID.'),
  fromVolumeID: z.string().max(129).describe('The storage that it leaves.'),
  poolName: z.string().max(253).describe('The pool that it goes to.'),
  volumeID: field.optionalString('Once committed: its verified copy.', 129),
  fence: field.optionalString('Once committed: the fence under which that was verified.', 64),
});

export const movePhase = z.enum(['Pending', 'Copying', 'Switching', 'Succeeded', 'Failed']);

const status = z.object({
  phase: movePhase.optional().describe('The pod runs while Copying, and is stopped while Switching.'),
  nodeName: field.optionalString('The node that the volumes go to.', 253),
  fromNodeName: field.optionalString('The node that they leave.', 253),
  volumes: z.array(movedVolume).max(MAX_MOVED_TOGETHER).optional().describe('Those that have to move.'),
  committed: z.boolean().optional().describe('Every copy is verified, and the move only goes forward.'),
  bytesDone: z.int().optional().describe('How much of the present pass is done.'),
  bytesTotal: z.int().optional().describe('How much the present pass has to go through.'),
  bytesSent: z.int().optional().describe('How much has been sent in all.'),
  bytesPerSecond: z.int().optional().describe('The present rate of the pass.'),
  progress: field.optionalString('How much of the first pass is done. It never goes back.', 16),
  progressTime: field.time('When the move last got further.').optional(),
  pauseTime: field.time('When the volumes were last found unused, to be switched.').optional(),
  completionTime: field.time('When it succeeded or failed.').optional(),
  conditions: conditionsField('Complete: True once it has succeeded. Until then, what it does or waits for.'),
});

const schema = z
  .object({ spec, status: field.pendingStatus(status, 'How far it is.') })
  .describe('Moves volumes to another node or pool. Their claims, PersistentVolumes and names stay.');

export type LocalMove = Stored<typeof schema>;
export type MoveStatus = z.output<typeof status>;
export type MovedVolume = z.output<typeof movedVolume>;

export const localMoves = define({
  kind: 'LocalMove',
  shortNames: ['lmove'],
  namespaced: false,
  schema,
  columns: [
    { name: 'From', jsonPath: '.status.fromNodeName' },
    { name: 'To', jsonPath: '.status.nodeName' },
    { name: 'Phase', jsonPath: '.status.phase' },
    { name: 'Progress', jsonPath: '.status.progress' },
    conditionColumn('Reason', 'Complete', 'reason'),
    { name: 'Volumes', jsonPath: '.spec.volumeNames', priority: 1 },
    conditionColumn('Message', 'Complete', 'message'),
  ],
});

/** Whether the copy is ready, and the move waits until its pod may be stopped. */
export function waitsForPod(move: LocalMove): boolean {
  return !isOver(move) && hasReason(findCondition(move, 'Complete'), 'EvictionBlocked', 'WaitingUntilUnused');
}

/** A LocalMove or a LocalRestore. Both switch volumes to other storage. */
interface Procedure {
  metadata: { uid: string };
  status?: { phase?: string };
}

export function isOver({ status }: Procedure): boolean {
  return status?.phase === 'Succeeded' || status?.phase === 'Failed';
}

/** Whether this is the procedure with that UID, and has yet to end. */
export function isRunning(procedure: Procedure | undefined, uid: string): boolean {
  return procedure?.metadata.uid === uid && !isOver(procedure);
}
