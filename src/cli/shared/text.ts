import { Help } from 'commander';
import { printedWidth } from './terminal.ts';

/** Aligns columns as kubectl does. Colour codes do not count towards a cell's width. */
export function table(rows: string[][], indent = ''): string[] {
  const width = (cell = '') => printedWidth(cell);
  const widths: number[] = [];
  for (const row of rows) row.forEach((cell, column) => (widths[column] = Math.max(widths[column] ?? 0, width(cell))));
  const pad = (cell: string, column: number) => cell + ' '.repeat((widths[column] ?? 0) - width(cell));
  return rows.map((row) => (indent + row.map(pad).join('   ')).trimEnd());
}

export function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? '' : 's'}`;
}

/** Such as "claim a" or "claims a, b". */
export function listOf(noun: string, names: string[], most = Infinity): string {
  return `${noun}${names.length === 1 ? '' : 's'} ${firstFew(names, most)}`;
}

/** Such as "a, b and 3 more". */
export function firstFew(names: string[], most: number): string {
  return names.slice(0, most).join(', ') + (names.length > most ? ` and ${names.length - most} more` : '');
}

/** Ends a message from elsewhere with a full stop, so that another can follow it. */
export function sentence(text: string): string {
  return text.trim().replace(/(?<=[^.!?])$/, '.');
}

/** A command line that a POSIX shell reads back as exactly these words. */
export function shellLine(words: string[]): string {
  const quote = (word: string) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`);
  return words.map(quote).join(' ');
}

/** Breaks prose between words. Commands are never passed through this, so that they can be pasted. */
export function wrap(text: string, width = 100): string[] {
  return new Help().boxWrap(text.replace(/\s+/g, ' '), width).split('\n');
}
