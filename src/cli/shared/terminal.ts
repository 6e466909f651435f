// All that the plugin prints goes through here. Tenants write much of the text in a cluster, and a terminal obeys the
// control characters in it, so those are shown as escapes. Only the plugin's own colours get through.
import { randomUUID } from 'node:crypto';
import { styleText } from 'node:util';
import { Document, Scalar, visit } from 'yaml';

/** Besides the control characters proper, those that break a line or reorder it. */
const CONTROL = /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu;

/** Stands for the escape character of our own colour codes until they are printed. No text in a cluster can know it. */
const OWN_ESCAPE = `<${randomUUID()}>`;
const OWN_COLOUR = new RegExp(`${OWN_ESCAPE}\\[\\d+m`, 'g');

/** JSON, and YAML between double quotes, read this form back as the character. */
const escaped = (text: string) =>
  text.replace(CONTROL, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);

const printable = (line: string) => escaped(line).replaceAll(OWN_ESCAPE, '\x1b');

/** Colours the text if the stream is a terminal, as NO_COLOR and FORCE_COLOR allow. */
export function paint(format: Parameters<typeof styleText>[0], text: string, stream: NodeJS.WriteStream): string {
  const [open = '', close = ''] = styleText(format, '|', { stream }).replaceAll('\x1b', OWN_ESCAPE).split('|');
  return open + text + close;
}

/** How many columns the text takes when it is printed. */
export const printedWidth = (text: string) => escaped(text.replace(OWN_COLOUR, '')).length;

/** Writes the command's result to standard output. */
export function printLines(lines: string[]): void {
  for (const line of lines) console.log(printable(line));
}

/** Writes the result for a program, which reads every string back unchanged. */
export function printData(data: object, format: 'json' | 'yaml'): void {
  printLines((format === 'json' ? JSON.stringify(data, undefined, 2) : toYAML(data)).split('\n'));
}

function toYAML(data: object): string {
  const document = new Document(data, { aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_, node) {
      if (typeof node.value === 'string' && escaped(node.value) !== node.value) node.type = Scalar.QUOTE_DOUBLE;
    },
  });
  return document.toString({ lineWidth: 0, doubleQuotedAsJSON: true }).trimEnd();
}

/** Writes a plan, progress or an error to standard error. */
export function tell(text: string): void {
  for (const line of text.split('\n')) console.error(printable(line));
}

/** Takes back the last lines that were told to a terminal. */
export function eraseLines(count: number): void {
  if (count > 0) process.stderr.write(`\x1b[${count}A\x1b[J`);
}
