import * as z from 'zod';
import type { Definition } from './definition.ts';
import { leakedVolumes } from './leaked-volume.ts';
import { localBackups } from './local-backup.ts';
import { localMoves } from './local-move.ts';
import { localNodes } from './local-node.ts';
import { localPools } from './local-pool.ts';
import { localReplicas } from './local-replica.ts';
import { localRestores } from './local-restore.ts';
import { localSnapshotSchedules } from './local-snapshot-schedule.ts';
import { localSnapshots } from './local-snapshot.ts';
import { localVolumes } from './local-volume.ts';
import { GROUP } from './names.ts';

export const definitions: Definition[] = [
  localPools,
  localVolumes,
  localSnapshots,
  localSnapshotSchedules,
  localReplicas,
  localMoves,
  localRestores,
  localBackups,
  localNodes,
  leakedVolumes,
];

export interface OpenAPISchema {
  type?: string;
  description?: string;
  default?: unknown;
  enum?: unknown[];
  required?: string[];
  properties?: Record<string, OpenAPISchema>;
  items?: OpenAPISchema;
}

export function crdName({ plural }: { plural: string }): string {
  return `${plural}.${GROUP}`;
}

export function openAPISchema({ schema, rules }: Definition): OpenAPISchema {
  const generated = z.toJSONSchema(schema, {
    target: 'openapi-3.0',
    io: 'input',
    override: ({ jsonSchema }) => {
      // Kubernetes accepts this one union, in exactly this form.
      if (jsonSchema['x-kubernetes-int-or-string']) jsonSchema.anyOf = [{ type: 'integer' }, { type: 'string' }];
      if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
      if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
    },
  }) as OpenAPISchema;
  return { ...generated, ...(rules && { 'x-kubernetes-validations': rules }) };
}

export interface SchemaField {
  path: string;
  schema: OpenAPISchema;
  required: boolean;
}

/** Lists every field of the schema at any depth, parents first. */
export function schemaFields(parent: OpenAPISchema, prefix = ''): SchemaField[] {
  if (parent.items) return schemaFields(parent.items, `${prefix}[]`);
  return Object.entries(parent.properties ?? {}).flatMap(([name, schema]) => {
    const path = prefix ? `${prefix}.${name}` : name;
    return [{ path, schema, required: parent.required?.includes(name) ?? false }, ...schemaFields(schema, path)];
  });
}
