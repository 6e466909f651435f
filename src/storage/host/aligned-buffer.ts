/** Direct IO needs aligned memory, and a resizable buffer is given whole pages of its own. */
export function alignedBuffer(bytes: number): Buffer {
  return Buffer.from(new ArrayBuffer(bytes, { maxByteLength: bytes }));
}
