import { expect } from 'chai';
import type { Json } from '../lab/api.ts';

/** Each row names a case, says how its facts differ from the base, and gives the verdict. */
export function table(decide, base, rows: [string, object, unknown][]) {
  for (const [name, change, verdict] of rows) {
    it(name, () => expect(decide({ ...base, ...change })).to.deep.equal(verdict));
  }
}

/** For decisions that take several objects, and so have no one base. */
export function verdicts(title: string, rows: [string, () => unknown, unknown][]) {
  describe(title, () =>
    rows.forEach(([name, decide, expected]) =>
      it(`${name}: ${String(expected)}`, () => expect(decide()).to.equal(expected)),
    ),
  );
}

export const merge = (base: Json, patch: Json): Json =>
  typeof patch !== 'object' || Array.isArray(patch)
    ? patch
    : { ...base, ...Object.fromEntries(Object.entries(patch).map(([key, value]) => [key, merge(base?.[key], value)])) };
export const reporting = (reason: string, type = 'StorageReady') => ({
  status: { conditions: [{ type, status: 'False', reason }] },
});
export const deleted = { metadata: { deletionTimestamp: '2030-01-01T00:00:00Z' } };
