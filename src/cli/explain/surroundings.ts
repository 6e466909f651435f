// Reads the nodes and the records around a chain. Its own nodes and its namespace's records are enough to show that it
// is sound, in a cluster of any size. The whole cluster is read only to word a fault or a note, and their remedies.
import { isLastCopy, leakedVolumes } from '../../api/leaked-volume.ts';
import { localVolumes } from '../../api/local-volume.ts';
import { servingNode } from '../../api/owner.ts';
import type { Client } from '../../kube/client.ts';
import { ignoreUnknownSelector } from '../../kube/errors.ts';
import { pods } from '../../kube/types.ts';
import { readCluster } from '../shared/cluster.ts';
import { roleSelector, type Operator } from '../shared/operator.ts';
import type { Session } from '../shared/session.ts';
import type { Chain, Facts } from './chain.ts';
import { diagnose } from './diagnose.ts';

export async function withSurroundings(session: Session, chains: Chain[]): Promise<Facts[]> {
  const near = await Promise.all(chains.map((chain) => withNeighbourhood(session, chain)));
  if (near.every(isUneventful)) return near;
  const { client } = session;
  const [cluster, leaks] = await Promise.all([readCluster(session), client.list(leakedVolumes)]);
  return Promise.all(
    chains.map(async (chain) => ({
      ...chain,
      ...cluster,
      leaks,
      ...(await readNode(client, cluster.operator, chain)),
    })),
  );
}

async function withNeighbourhood(session: Session, chain: Chain): Promise<Facts | undefined> {
  const { volume, claimName } = chain;
  if (!volume || !claimName) return undefined;
  const ofPods = chain.pods.flatMap(({ spec }) => spec.nodeName ?? []);
  const nodeNames = [...new Set([volume.spec.nodeName, servingNode(volume), ...ofPods])];
  const listings = ['formerClaim', 'successor.claim'].map((field) =>
    session.client.list(leakedVolumes, { fieldSelector: `spec.${field}.namespace=${claimName.namespace}` }),
  );
  const [cluster, records] = await Promise.all([
    readCluster(session, nodeNames),
    Promise.all(listings).catch(ignoreUnknownSelector),
  ]);
  return records && { ...chain, ...cluster, leaks: records.flat() };
}

/** The note on a last copy may depend on a record that names no claim, so such a copy counts even without a note. */
function isUneventful(facts: Facts | undefined): facts is Facts {
  if (!facts || facts.leaks.some(isLastCopy)) return false;
  const { fault, note } = diagnose(facts);
  return !fault && !note;
}

async function readNode(client: Client, { namespace, liveAgents }: Operator, { volume, backup }: Chain) {
  if (!volume) return {};
  const on = (nodeName: string) => ({ fieldSelector: `spec.nodeName=${nodeName}` });
  const { nodeName } = volume.spec;
  const [agents, nodeVolumes] = await Promise.all([
    client.list(pods, { namespace, labelSelector: roleSelector('agent'), ...on(servingNode(volume)) }),
    backup && !liveAgents.has(nodeName) ? client.list(localVolumes, on(nodeName)) : undefined,
  ]);
  return { agentPod: agents[0]?.metadata.name, nodeVolumes };
}
