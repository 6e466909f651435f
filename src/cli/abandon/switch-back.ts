// Switches claims back to the sources that their move has kept. A LocalRestore does that, so the claims stay as they are.
import { successorOf } from '../../api/leaked-volume.ts';
import { isEnlisted } from '../../api/local-volume.ts';
import { isEvacuated } from '../../api/names.ts';
import { isDeleting } from '../../api/owner.ts';
import { keyOf, nodes } from '../../kube/types.ts';
import { planFallbackKeyCheck } from '../keys/check.ts';
import { createRestore, requestFor } from '../restore/request.ts';
import { Run } from '../restore/run.ts';
import type { Step } from '../shared/plan.ts';
import type { Session } from '../shared/session.ts';
import { listOf } from '../shared/text.ts';
import { handOver } from '../undelete/hand-over.ts';
import { describeKeptSource } from './kept-source.ts';
import type { Lost } from './lost.ts';

/**
 * Returns undefined unless each volume has a claim to switch, and a kept source on record for that very claim. A volume
 * that is stuck in its move has no such record yet, and 0.2.0 noted no claim on one.
 */
export async function planSwitchBack(session: Session, lost: Lost[]) {
  const { client } = session;
  const namespace = lost[0]?.claim?.metadata.namespace ?? '';
  const parts = lost.flatMap(({ volume, claim, source, hasFallback }) => {
    const keptFor = source?.record && successorOf(source.record)?.claim;
    const isFree = !isEnlisted(volume) && !isDeleting(volume) && !hasFallback;
    const isOwn =
      claim && !isDeleting(claim) && keptFor?.namespace === namespace && keyOf(keptFor) === keyOf(claim.metadata);
    return source && isFree && isOwn ? { volume, source, key: keyOf(claim.metadata) } : [];
  });
  if (parts.length < lost.length) return undefined;

  const recordNames = parts.map(({ source }) => source.recordName);
  const request = requestFor('abandon', namespace, { deleted: { recordNames }, replace: true });
  const run = new Run(session, { start: () => createRestore(client, request) });
  const keys = await Promise.all(
    parts.map(({ volume, source }) => planFallbackKeyCheck(session, volume, source.record)),
  );
  const claims = listOf(
    'claim',
    parts.map(({ key }) => key),
  );
  const switchBack: Step = {
    description: `Have LocalRestore ${keyOf(request)} delete the pods without waiting for their node, and switch ${claims} to the kept source`,
    run: (progress) => run.finish(progress),
  };
  return {
    steps: [...keys.flatMap(({ steps }) => steps), handOver(client, namespace, recordNames), switchBack],
    warnings: [
      ...parts.map(
        ({ key, source }) => `Claim ${key} gets ${describeKeptSource(source, client.now())}. Later writes are lost.`,
      ),
      ...keys.flatMap(({ warnings }) => warnings),
      ...(await evacuationWarnings(
        session,
        parts.map(({ source }) => source.place.nodeName),
      )),
    ],
    outcome: parts.map(
      ({ key, source }) =>
        `Claim ${key} has the kept source on node ${source.place.nodeName}, with deletionPolicy Retain.`,
    ),
  };
}

/** The drain that moved the volumes may still be in force. */
async function evacuationWarnings(session: Session, nodeNames: string[]): Promise<string[]> {
  const found = await Promise.all([...new Set(nodeNames)].map((name) => session.client.get(nodes, { name })));
  return found.filter(isEvacuated).map((node) => {
    const name = node?.metadata.name ?? '';
    const cancel = session.kubectl(['localvolume', 'drain', name, '--cancel']);
    return `Node ${name} is being drained, so the pod cannot start there, and its volumes move again. To stop that: ${cancel}`;
  });
}
