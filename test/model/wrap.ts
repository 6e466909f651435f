// Wraps functions that the source exports, as its modules load, so that the source needs no hooks for tests.
import { registerHooks } from 'node:module';
import type { Json } from '../lab/api.ts';

/** Gets the real export, and returns what other modules get in its place. */
export type Wrapper = (real: Json) => Json;

const SOURCE = new URL('../../src/', import.meta.url).href;
const REAL = '?real';
/** By the module's URL, then the export's name. The first wrapper is the innermost. */
const wrappers = new Map<string, Map<string, Wrapper[]>>();

/** Call it before the module is loaded. Calls from within that module still reach the real function. */
export function wrap(file: string, name: string, wrapper: Wrapper) {
  const ofModule = wrappers.get(SOURCE + file) ?? new Map<string, Wrapper[]>();
  wrappers.set(SOURCE + file, ofModule.set(name, [...(ofModule.get(name) ?? []), wrapper]));
}

export function wrapped(url: string, name: string, real: unknown) {
  return wrappers
    .get(url)!
    .get(name)!
    .reduce((inner, wrapper) => wrapper(inner), real);
}

registerHooks({
  load(url, context, nextLoad) {
    const names = wrappers.get(url)?.keys();
    if (!names) return nextLoad(url, context);
    const [self, real] = [url, url + REAL].map((each) => JSON.stringify(each));
    const lines = [`import { wrapped } from ${JSON.stringify(import.meta.url)};`, `export * from ${real};`];
    for (const name of names) {
      lines.push(`import { ${name} as real_${name} } from ${real};`);
      lines.push(`export const ${name} = wrapped(${self}, '${name}', real_${name});`);
    }
    return { format: 'module', source: lines.join('\n'), shortCircuit: true };
  },
});
