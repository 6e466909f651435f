import { styleText } from 'node:util';

export type Style = Record<'good' | 'warn' | 'bad' | 'bold' | 'dim' | 'command', (text: string) => string>;

/** Returns styles that colour text only on a terminal, and honour NO_COLOR and FORCE_COLOR. */
export function styleFor(stream: NodeJS.WriteStream): Style {
  const paint = (format: Parameters<typeof styleText>[0]) => (text: string) => styleText(format, text, { stream });
  return {
    good: paint('green'),
    warn: paint('yellow'),
    bad: paint('red'),
    bold: paint('bold'),
    dim: paint('dim'),
    command: paint('cyan'),
  };
}
