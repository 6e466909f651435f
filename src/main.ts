#!/usr/bin/env node
import { isMainThread } from 'node:worker_threads';
import { keepHeapSmall } from './runtime/heap.ts';
import { REQUIRED_NODE_MAJOR } from './runtime/version.ts';

// The rest is loaded only after this check, because it uses what older versions of Node.js lack.
if (parseInt(process.versions.node) < REQUIRED_NODE_MAJOR) {
  console.error(
    `localvolume needs Node.js ${REQUIRED_NODE_MAJOR} or later, and this is Node.js ${process.versions.node}.`,
  );
  process.exitCode = 1;
} else if (!isMainThread) {
  // The program is one file, so the agent's file threads start from it too.
  void import('./storage/host/thread.ts');
} else if (process.argv[2] === 'job') {
  // Only the controller gives this command, to the Jobs of backups and restores.
  void import('./job/index.ts').then(({ runJob }) => runJob(process.argv[3] ?? ''));
} else {
  // This comes before the imports below, which would already grow the heap.
  const [, , command] = process.argv;
  if (command === 'controller' || command === 'agent') keepHeapSmall(command);
  const loadRoles = async () => (await import('./roles.ts')).addRoleCommands;
  void import('./cli/index.ts').then(({ main }) => main(process.argv, loadRoles));
}
