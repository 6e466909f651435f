import { setFlagsFromString } from 'node:v8';

/** On a large machine V8 lets garbage grow to several times the live heap. A role runs on every node, for months. */
export function keepHeapSmall(role: 'controller' | 'agent'): void {
  setFlagsFromString('--semi-space-growth-factor=1 --heap-growing-percent=30');
  // An agent mostly waits for disks and commands, and V8's compilers would take a quarter of its memory.
  if (role === 'agent') setFlagsFromString('--no-opt --no-maglev --no-sparkplug --optimize-for-size');
}
