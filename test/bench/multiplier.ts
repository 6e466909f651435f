// A stand-in for an API server with 100,000 volumes. It passes every request on to the real one, and adds to the
// listings copies of one real node and its volume. It also sends those nodes' heartbeats.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { Agent, createServer, request } from 'node:https';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import type { Json } from '../lab/api.ts';
import type { Lab } from '../lab/lab.ts';
import { untilAtLeast } from './rig.ts';

const HEARTBEAT_MS = 10_000;
const TICK_MS = 100;
const ADDED_VERSIONS = 1e12;

/** By the plural of a kind: how many copies there are, and the JSON of each. */
export type Copies = Record<string, { count: number; copy: (index: number) => string }>;

export async function startMultiplier({ api, cluster }: Lab, copies: Copies) {
  const agent = new Agent({ keepAlive: true, ca: cluster.ca });
  const writesToCopies: string[] = [];
  const listed = new Set<string>();

  /** Heartbeats are numbered by the clock, so every watch gets each node's, however many watches there are. */
  function sendBeats(response) {
    const { count, copy } = copies.leases!;
    const due = () => Math.floor((performance.now() * count) / HEARTBEAT_MS);
    let next = due();
    const timer = setInterval(() => {
      for (const end = due(); next < end && !response.writableEnded; next++) {
        const object = JSON.parse(copy(next % count));
        object.metadata.resourceVersion = String(ADDED_VERSIONS + next + 1);
        object.spec.renewTime = new Date().toISOString();
        response.write(`${JSON.stringify({ type: 'MODIFIED', object })}\n`);
      }
    }, TICK_MS);
    response.once('close', () => clearInterval(timer));
  }

  async function serve(incoming, response) {
    const url = new URL(incoming.url, cluster.url);
    const [query, plural] = [url.searchParams, url.pathname.split('/').at(-1)!];
    const extra = incoming.method === 'GET' && !query.has('fieldSelector') ? copies[plural] : undefined;
    if (incoming.method !== 'GET' && url.pathname.includes('copy')) writesToCopies.push(url.pathname);
    const [from, resourceVersion] = query.get('continue')?.split(':') ?? [];
    if (extra && resourceVersion) {
      const [start, end] = [Number(from), Math.min(Number(from) + Number(query.get('limit')), extra.count)];
      const items = Array.from({ length: end - start }, (_, index) => extra.copy(start + index));
      const metadata = { resourceVersion, continue: end < extra.count ? `${end}:${resourceVersion}` : undefined };
      if (!metadata.continue) listed.add(plural);
      return response.end(`{"metadata":${JSON.stringify(metadata)},"items":[${items.join()}]}`);
    }
    const watchesLeases = plural === 'leases' && query.has('watch');
    // The real server does not know the versions of the added heartbeats.
    if (watchesLeases && Number(query.get('resourceVersion')) > ADDED_VERSIONS)
      query.set('resourceVersion', (await api.request('GET', `${url.pathname}?limit=1`)).metadata.resourceVersion);
    const outgoing = request(url, { method: incoming.method, headers: incoming.headers, agent }).on('error', () =>
      response.destroy(),
    );
    response.once('close', () => response.writableFinished || outgoing.destroy());
    const [answer] = await once(incoming.pipe(outgoing), 'response');
    answer.on('error', () => response.destroy());
    if (watchesLeases) {
      sendBeats(response);
      for await (const line of createInterface(answer)) response.write(`${line}\n`);
      return response.end();
    }
    if (!extra || query.has('watch')) return answer.pipe(response.writeHead(answer.statusCode, answer.headers));
    const page = JSON.parse(await text(answer));
    page.metadata.continue = `0:${page.metadata.resourceVersion}`;
    return response.end(JSON.stringify(page));
  }

  const tls = { cert: readFileSync(cluster.serving.certFile), key: readFileSync(cluster.serving.keyFile) };
  const server = createServer({ ...tls, keepAliveTimeout: 90_000 }, (incoming, response) => {
    serve(incoming, response).catch(() => response.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `https://127.0.0.1:${(server.address() as Json).port}`,
    writesToCopies,
    /** Cuts every watch, as a restart of the API server does, and waits until each kind has been listed again. */
    async forceNewListings() {
      const kinds = listed.size;
      listed.clear();
      server.closeAllConnections();
      await untilAtLeast(() => Promise.resolve(listed.size), kinds);
    },
    stop() {
      server.close().closeAllConnections();
      agent.destroy();
    },
  };
}
