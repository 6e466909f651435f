import * as z from 'zod';
import { rules } from './fields.ts';

const requirement = z
  .object({
    key: z.string().min(1).max(317).describe('The label.'),
    operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']).describe('How the label relates to the values.'),
    values: z.array(z.string().max(63)).max(1000).optional().describe('The values, for In and NotIn.'),
  })
  .meta(
    rules({
      rule: "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
      message: 'In and NotIn need values; Exists and DoesNotExist take none',
    }),
  );

export const labelSelector = z.object({
  matchLabels: z.record(z.string(), z.string().max(63)).optional().describe('Labels that must have these values.'),
  matchExpressions: z.array(requirement).max(32).optional().describe('Requirements that must all hold.'),
});

export function matchesSelector(selector: z.output<typeof labelSelector> = {}, labels: Record<string, string> = {}) {
  const meets = ({ key, operator, values = [] }: z.output<typeof requirement>) => {
    const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
    if (operator === 'Exists' || operator === 'DoesNotExist') return (value !== undefined) === (operator === 'Exists');
    return (value !== undefined && values.includes(value)) === (operator === 'In');
  };
  return (
    Object.entries(selector.matchLabels ?? {}).every(([key, value]) => labels[key] === value) &&
    (selector.matchExpressions ?? []).every(meets)
  );
}
