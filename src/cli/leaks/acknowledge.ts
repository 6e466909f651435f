import { leakedVolumes, type LeakedVolume } from '../../api/leaked-volume.ts';
import { Annotation } from '../../api/names.ts';
import type { Client } from '../../kube/client.ts';
import type { Plan } from '../shared/plan.ts';
import { patchShown } from '../shared/progress.ts';
import { count } from '../shared/text.ts';
import { describeLeak } from './records.ts';

export interface AcknowledgeFlags {
  note: string;
  undo?: boolean;
}

export function planAcknowledge(client: Client, leaks: LeakedVolume[], { note, undo }: AcknowledgeFlags): Plan {
  const annotations = { [Annotation.acknowledged]: undo ? null : note };
  const records = count(leaks.length, 'record');
  const outcome = undo ? `${records} can raise alerts again.` : `Acknowledged ${records}. The data is untouched.`;
  return {
    title: undo ? `Take back the acknowledgement of ${records}` : `Acknowledge ${records}, to raise no alert`,
    steps: leaks.map((leak) => ({
      description: `${undo ? 'Unmark' : 'Mark'} ${describeLeak(leak)}`,
      run: () => patchShown(client, leakedVolumes, leak, { metadata: { annotations } }),
    })),
    outcome: leaks.length > 0 ? outcome : 'No record matches.',
    details: { leaks: leaks.map(({ metadata }) => metadata.name) },
  };
}
