import { Counter } from '@prometheus-io/client';
import { namespaceOfRecord } from '../../binding/records.ts';
import type { Manager } from '../manager.ts';

export type RestoreContext = ReturnType<typeof createRestoreContext>;

/** Adds the state and the look-ups that only restores need. */
export function createRestoreContext({ role, context }: Manager) {
  const { records, volumes } = context.view;
  return {
    ...context,
    endedRestores: new Counter({
      name: 'localvolume_restores_ended_total',
      help: 'LocalRestores that have succeeded, failed or been refused.',
      labelNames: ['phase', 'reason'],
      registers: [role.registry],
    }),
    recordsOfTenant: records.index(namespaceOfRecord),
    volumesWithNote: volumes.index(({ spec }) => spec.restores),
    recordsWithNote: records.index(({ spec }) => spec.restores),
  };
}
