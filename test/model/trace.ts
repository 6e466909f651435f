// A readable account of one history, kept only when it is played again to be shown.
import { keyOf } from '../../src/kube/types.ts';
import type { Json } from '../lab/api.ts';
import type { Scheduler } from './scheduler.ts';
import type { Change } from './store.ts';

const NOISE = /resourceVersion|Timestamp$|^apiVersion|^kind|nodeAffinity|accessModes|volumeMode|size|capacity|path/;

function flatten(value: Json, path: string, into: Map<string, string>) {
  if (path.endsWith('conditions')) {
    for (const { type, status, reason } of value) into.set(type, `${status}/${reason}`);
  } else if (typeof value === 'object' && value && !Array.isArray(value)) {
    for (const [key, field] of Object.entries(value)) if (field !== undefined) flatten(field, `${path}.${key}`, into);
  } else {
    into.set(path.replace(/^\.(metadata|spec)\.(annotations\.)?|^\./, ''), String(value).slice(0, 60));
  }
  return into;
}

export function describeChange({ object, previous, gone }: Change): string {
  const [before, after] = [flatten(previous ?? {}, '', new Map()), flatten(object, '', new Map())];
  const changed = [...new Set([...before.keys(), ...after.keys()])]
    .filter((field) => before.get(field) !== after.get(field) && (field === 'deletionTimestamp' || !NOISE.test(field)))
    .map((field) => `${field}=${after.get(field) ?? ''}`);
  const what = gone ? 'is gone' : `${previous ? '' : 'is created: '}${changed.join(' ')}`;
  return `${object.kind} ${keyOf(object.metadata)} ${what}`;
}

export class Trace {
  readonly lines: string[] = [];
  readonly #scheduler: Scheduler;
  readonly #start: number;

  constructor(scheduler: Scheduler) {
    this.#scheduler = scheduler;
    this.#start = scheduler.now;
  }

  note(who: string, what: string, fields?: Json) {
    const seconds = ((this.#scheduler.now - this.#start) / 1000).toFixed(1);
    this.lines.push(`${seconds.padStart(6)}s ${who.padEnd(12)} ${what} ${fields?.error ?? ''}`.trimEnd());
  }
}
