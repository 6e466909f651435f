export interface AbandonFacts {
  nodeName: string;
  node: 'Ready' | 'NotReady' | 'Absent';
  agentAlive: boolean;
  /** The volume is in a shared pool. */
  shared: boolean;
}

/** Says why the volume may not be abandoned, or returns undefined. Any sign of life from its node is a reason. */
export function abandonRefusal({ nodeName, node, agentAlive, shared }: AbandonFacts): string | undefined {
  if (shared) return 'the volume is in a shared pool, so its pods can run on any node';
  if (node === 'Ready') return `node ${nodeName} is alive: it is Ready`;
  if (agentAlive) return `node ${nodeName} is alive: its agent still sends heartbeats`;
  return undefined;
}
