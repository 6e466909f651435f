import { definitions, openAPISchema, schemaFields, type OpenAPISchema, type SchemaField } from '../../src/api/crd.ts';
import type { Definition } from '../../src/api/definition.ts';

const INTRODUCTION = `# Resource reference

<!-- Generated from src/api by \`make generate\`. -->

Group \`localvolume.io/v1\`. \`kubectl explain\` shows the same text. [Troubleshooting](troubleshooting.md#phases-and-conditions) explains a volume's phases and reasons.
`;

function typeOf(schema: OpenAPISchema): string {
  if (schema.enum) return schema.enum.map((value) => `\`${String(value)}\``).join(', ');
  if (schema.items) return `list of ${typeOf(schema.items)}`;
  return schema.type ?? 'quantity';
}

function row({ path, schema, required }: SchemaField): string {
  const fallback = schema.default === undefined ? '' : `\`${JSON.stringify(schema.default)}\``;
  return `| \`${path}\` | ${typeOf(schema)} | ${required ? 'required' : fallback} | ${schema.description ?? ''} |`;
}

function section(definition: Definition): string {
  const schema = openAPISchema(definition);
  const scope = definition.namespaced ? 'Namespaced' : 'Cluster-scoped';
  return [
    `## ${definition.kind}\n`,
    `${schema.description ?? ''} ${scope}; short name \`${definition.shortNames?.join() ?? ''}\`.\n`,
    '| Field | Type | Default | Meaning |',
    '|---|---|---|---|',
    ...schemaFields(schema)
      .filter(({ path }) => !path.includes('conditions[]'))
      .map(row),
    '',
  ].join('\n');
}

export function resourceReference(): string {
  return [INTRODUCTION, ...definitions.map(section)].join('\n');
}
