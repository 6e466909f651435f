// Changes source code by its syntax, so that no list of mutants has to quote the source.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import ts from 'typescript';
import { repository } from '../lab/process.ts';

export interface Mutant {
  file: string;
  title: string;
  /** The whole file, changed. */
  text: string;
}

/** Picks a part of a function, and gives the code to put in its place. */
export interface Mutation {
  matches: (node: ts.Node) => boolean;
  replacement: string;
}

const { AmpersandAmpersandToken: AND, BarBarToken: OR } = ts.SyntaxKind;

const parse = (file: string) =>
  ts.createSourceFile(file, readFileSync(join(repository, file), 'utf8'), ts.ScriptTarget.Latest, true);

function descendants(node: ts.Node): ts.Node[] {
  const children: ts.Node[] = [];
  node.forEachChild((child) => void children.push(child));
  return [node, ...children.flatMap(descendants)];
}

const isNamed = (node: ts.Node | undefined, name: string) =>
  node !== undefined && (ts.isMemberName(node) || ts.isStringLiteral(node)) && node.text === name;

const mentions = (node: ts.Node, names: string) =>
  names.split(' ').every((name) => descendants(node).some((each) => isNamed(each, name)));

function logicalOperator(node: ts.Node) {
  return ts.isBinaryExpression(node) ? [AND, OR].find((kind) => kind === node.operatorToken.kind) : undefined;
}

/** Whether the node is tested for its truth: by an `if`, by `?:`, or as an operand of `&&` or `||`. */
function isCondition(node: ts.Node) {
  const { parent } = node;
  if (!parent || !ts.isExpression(node)) return false;
  if (ts.isIfStatement(parent)) return parent.expression === node;
  return ts.isConditionalExpression(parent) ? parent.condition === node : logicalOperator(parent) !== undefined;
}

const condition = (replacement: string) => (names: string) => ({
  matches: (node: ts.Node) => isCondition(node) && mentions(node, names),
  replacement,
});

/** The innermost condition that mentions these names, which spaces separate, is never or always met. */
export const [never, always] = [condition('false'), condition('true')];

/** The call of `callee` whose arguments mention these names gives something else. */
export const call = (callee: string, replacement: string, names = callee): Mutation => ({
  matches: (node) =>
    ts.isCallExpression(node) &&
    isNamed(ts.isPropertyAccessExpression(node.expression) ? node.expression.name : node.expression, callee) &&
    mentions(node, names),
  replacement,
});

/** The variable or property of this name gets another value. */
export const value = (name: string, replacement: string): Mutation => ({
  matches: (node) =>
    node.parent !== undefined &&
    (ts.isVariableDeclaration(node.parent) || ts.isPropertyAssignment(node.parent)) &&
    node.parent.initializer === node &&
    isNamed(node.parent.name, name),
  replacement,
});

/** The innermost expression that mentions these names is something else. */
export const expression = (names: string, replacement: string): Mutation => ({
  matches: (node) => ts.isExpression(node) && mentions(node, names) && !ts.isMemberName(node),
  replacement,
});

function replace(node: ts.Node, replacement: string): Mutant {
  const source = node.getSourceFile();
  const line = source.getLineAndCharacterOfPosition(node.getStart()).line + 1;
  return {
    file: source.fileName,
    title: `${source.fileName}:${line} ${node.getText().replace(/\s+/g, ' ').slice(0, 80)} → ${replacement}`,
    text: `${source.text.slice(0, node.getStart())}(${replacement})${source.text.slice(node.getEnd())}`,
  };
}

/** Throws unless the mutation fits exactly one place in the function. */
export function mutate(file: string, functionName: string, { matches, replacement }: Mutation): Mutant {
  const functions = descendants(parse(file)).filter(
    (node) => (ts.isFunctionDeclaration(node) || ts.isMethodDeclaration(node)) && isNamed(node.name, functionName),
  );
  const found = functions.flatMap(descendants).filter(matches);
  const innermost = found.filter(
    (node) =>
      !descendants(node)
        .slice(1)
        .some((inner) => found.includes(inner)),
  );
  if (innermost.length !== 1)
    throw new Error(`${file}: ${innermost.length} places in ${functionName} fit a mutation to ${replacement}`);
  return replace(innermost[0]!, replacement);
}

/** One mutant for each simple condition in the file, which takes that condition out. */
export function withoutEachCondition(file: string): Mutant[] {
  const isSimple = (node: ts.Node): boolean =>
    ts.isParenthesizedExpression(node) ? isSimple(node.expression) : !logicalOperator(node);
  return descendants(parse(file))
    .filter((node) => isCondition(node) && isSimple(node))
    .map((node) => replace(node, logicalOperator(node.parent) === AND ? 'true' : 'false'));
}
