import * as z from 'zod';
import type { Reason } from './reasons.ts';

const conditionSchema = z.object({
  type: z.string().max(64).describe('What the condition is about.'),
  status: z.enum(['True', 'False', 'Unknown']).describe('Whether it holds.'),
  // The CRD accepts any string, so that an older CRD can store the reasons that a later version adds.
  reason: z.string().max(128).describe('The cause, in one word for programs.') as z.ZodType<Reason>,
  message: z.string().max(4096).describe('The cause and the next step, for people.'),
  observedGeneration: z.int().optional().describe('The generation that this describes; left out if it holds for any.'),
  lastTransitionTime: z.string().meta({ format: 'date-time', description: 'When the status or reason last changed.' }),
});

export type Condition = z.infer<typeof conditionSchema>;
export type ConditionType =
  | 'Ready'
  | 'NodePresent'
  | 'DeletionApproved'
  | 'Reachable'
  | 'StorageReady'
  | 'InUse'
  | 'Degraded'
  | 'FilesystemFault'
  | 'Complete'
  | 'Pruned'
  | 'Superseded';
/** A condition as a reconciler has worked it out, without the type, generation and time that `withFindings` adds. */
export type Finding = Pick<Condition, 'status' | 'reason' | 'message'>;
export type Findings = Partial<Record<ConditionType, Finding>>;

export interface Conditioned {
  metadata: { generation?: number };
  status?: { conditions?: Condition[] };
}

export const holds = (reason: Reason, message: string): Finding => ({ status: 'True', reason, message });
export const fails = (reason: Reason, message: string): Finding => ({ status: 'False', reason, message });
export const unknown = (reason: Reason, message: string): Finding => ({ status: 'Unknown', reason, message });

export function conditionsField(description: string) {
  return z
    .array(conditionSchema)
    .max(8)
    .optional()
    .meta({ description, 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['type'] });
}

export function findCondition(object: Conditioned, type: ConditionType): Condition | undefined {
  return object.status?.conditions?.find((condition) => condition.type === type);
}

/** Returns the condition if it holds. */
export function trueCondition(object: Conditioned, type: ConditionType): Condition | undefined {
  const condition = findCondition(object, type);
  return condition?.status === 'True' ? condition : undefined;
}

export const degradation = (object: Conditioned) => trueCondition(object, 'Degraded');
export const filesystemFault = (object: Conditioned) => trueCondition(object, 'FilesystemFault');

/** Returns the condition only if it describes the object's present generation, which an edit or a deletion raises. */
export function currentCondition(object: Conditioned, type: ConditionType): Condition | undefined {
  const condition = findCondition(object, type);
  return condition?.observedGeneration === object.metadata.generation ? condition : undefined;
}

/**
 * Returns the latest moment that a timestamp can stand for. Timestamps drop their fraction of a second, so a period
 * that is counted from here is never cut short.
 */
export function endOfSecond(timestamp: string): number {
  return Date.parse(timestamp) + 1000;
}

export function timestampOf(milliseconds: number): string {
  return new Date(milliseconds).toISOString().replace(/\.\d+/, '');
}

/**
 * Returns the object's conditions with these findings merged in. `now` is the API server's time. The last argument
 * gives the generation that the findings describe, and `{}` makes them hold for any.
 */
export function withFindings(object: Conditioned, findings: Findings, now: number, { generation } = object.metadata) {
  const conditions = new Map(object.status?.conditions?.map((condition) => [condition.type, condition]));
  const timestamp = timestampOf(now);
  for (const [type, finding] of Object.entries<Finding | undefined>(findings)) {
    if (!finding) continue;
    const { status, reason } = finding;
    const previous = conditions.get(type);
    const unchanged = previous?.status === status && previous.reason === reason;
    conditions.set(type, {
      type,
      status,
      reason,
      message: finding.message.slice(0, 4096),
      observedGeneration: generation,
      lastTransitionTime: unchanged ? previous.lastTransitionTime : timestamp,
    });
  }
  return [...conditions.values()];
}
