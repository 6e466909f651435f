import { paint } from './terminal.ts';

export type Style = Record<'good' | 'warn' | 'bad' | 'bold' | 'dim' | 'command', (text: string) => string>;

/** Returns styles that colour text only on a terminal, and honour NO_COLOR and FORCE_COLOR. */
export function styleFor(stream: NodeJS.WriteStream): Style {
  const as = (format: Parameters<typeof paint>[0]) => (text: string) => paint(format, text, stream);
  return {
    good: as('green'),
    warn: as('yellow'),
    bad: as('red'),
    bold: as('bold'),
    dim: as('dim'),
    command: as('cyan'),
  };
}
