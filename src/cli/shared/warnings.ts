import type { Client } from '../../kube/client.ts';
import * as kube from '../../kube/types.ts';

const STORAGE_WARNINGS = ['FailedMount', 'FailedMapVolume', 'ProvisioningFailed'];

/** Returns the latest Event about storage of each selected object, by its UID. */
export async function latestWarnings(client: Client, selection: kube.Selection): Promise<Record<string, string>> {
  const events = await client.list(kube.events, selection);
  const time = (event: kube.Event) => Date.parse(event.lastTimestamp ?? event.metadata.creationTimestamp);
  const relevant = events.filter(({ reason = '' }) => STORAGE_WARNINGS.includes(reason));
  relevant.sort((first, second) => time(first) - time(second));
  return Object.fromEntries(relevant.map(({ involvedObject, message = '' }) => [involvedObject.uid ?? '', message]));
}
