#!/usr/bin/env node
import { keepHeapSmall } from './runtime/heap.ts';
import { REQUIRED_NODE_MAJOR } from './runtime/version.ts';

// The rest is loaded only after this check, because the Kubernetes client crashes on import under older releases.
if (parseInt(process.versions.node) < REQUIRED_NODE_MAJOR) {
  console.error(
    `localvolume needs Node.js ${REQUIRED_NODE_MAJOR} or later, and this is Node.js ${process.versions.node}.`,
  );
  process.exitCode = 1;
} else {
  keepHeapSmall();
  const loadRoles = async () => (await import('./roles.ts')).addRoleCommands;
  void import('./cli/index.ts').then(({ main }) => main(process.argv, loadRoles));
}
