// Rates in bytes a second. Kubernetes reads 100 as bytes and 100m as a tenth of one, where people mean mebibytes.
import { celQuantity, type Rule } from './fields.ts';

export const LEAST_RATE = 1024;
export const RATE_ADVICE = 'must be at least 1Ki a second: 100 means bytes and 100m a tenth of one, so write 100Mi';

/**
 * Refuses a lower rate in the field at `path`. The rules belong on the spec. An object for which the CEL expression
 * `exempt` holds may be created with a lower rate, and keep it, but not be given one.
 */
export function rateRules(path: string, exempt = 'false'): Rule[] {
  const parts = path.split('.');
  const isSet = (root: string) =>
    parts.map((_, index) => `has(${root}.${parts.slice(0, index + 1).join('.')})`).join(' && ');
  const isFit = `!(${isSet('self')}) || ${celQuantity(`self.${path}`)}.compareTo(quantity('${LEAST_RATE}')) >= 0`;
  const isUnchanged = `${isSet('oldSelf.value()')} && self.${path} == oldSelf.value().${path}`;
  const refusal = { message: RATE_ADVICE, reason: 'FieldValueForbidden', fieldPath: `.${path}` } as const;
  // A stored rate must not hold up other changes of its object.
  const rule = `${isFit} || (oldSelf.hasValue() ? (${isUnchanged}) : (${exempt}))`;
  return [{ rule, optionalOldSelf: true, ...refusal }];
}
