// Runs one search. It needs a thread of its own, because functions can be wrapped only before the source is loaded.
import { parentPort, workerData } from 'node:worker_threads';
import { faults } from './faults.ts';
import { countVerdicts } from './verdicts.ts';

const { firstSeed, count, kind, fault } = workerData;
if (fault) faults[fault]!.putBack();
const verdicts = countVerdicts();
const { search } = await import('./search.ts');
parentPort!.postMessage({ ...(await search(firstSeed, count, kind)), verdicts });
