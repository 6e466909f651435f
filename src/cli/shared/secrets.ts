// Only the plugin reads Secrets, and it does so with the user's own rights.
import { isForbidden } from '../../kube/errors.ts';
import type { KubeObject, Resource } from '../../kube/types.ts';
import type { Session } from './session.ts';

type Secret = KubeObject & { data?: Record<string, string> };
export const secrets: Resource<Secret> = { apiVersion: 'v1', kind: 'Secret', plural: 'secrets' };

/** Returns the name, or throws if there is no such Secret. For a user who may not read it, the Job finds that out later. */
export async function requireSecret({ client, namespace }: Session, name: string): Promise<string> {
  try {
    if (await client.getMetadata(secrets, { namespace, name })) return name;
  } catch (error) {
    if (isForbidden(error)) return name;
    throw error;
  }
  throw new Error(`there is no Secret ${name} in namespace ${namespace}`);
}
