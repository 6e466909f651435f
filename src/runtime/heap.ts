import { setFlagsFromString } from 'node:v8';

/** On a large machine V8 lets garbage grow to several times the live heap. A role runs on every node, for months. */
export function keepHeapSmall(): void {
  setFlagsFromString('--semi-space-growth-factor=1 --heap-growing-percent=30');
}
