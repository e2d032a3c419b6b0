import { SourceMap, type SourceMapPayload } from 'node:module';

interface Position {
  line: number;
  column: number;
}

interface SyntaxNode {
  type: string;
  loc?: { start: Position; end: Position } | null;
}

interface Babel {
  types: { traverseFast(node: SyntaxNode, visit: (node: SyntaxNode) => void): void };
}

/**
 * A Babel plugin that prints compiled code on the lines of its source, so that stack traces name those. Node applies
 * no source map to the code that jiti runs.
 */
export function onSourceLines(payload: SourceMapPayload): (babel: Babel) => object {
  const map = new SourceMap(payload);
  const lineOf = ({ line, column }: Position): number | undefined => {
    const entry = map.findEntry(line - 1, column);
    return 'originalLine' in entry ? entry.originalLine + 1 : undefined;
  };
  return ({ types }) => ({
    pre({ ast }: { ast: SyntaxNode }): void {
      types.traverseFast(ast, (node) => {
        // tsc gathers a class's decorators in a static block, which would push the methods after it too far down.
        if (node.type === 'StaticBlock') return types.traverseFast(node, (inner) => void (inner.loc = null));
        const [start, end] = node.loc ? [lineOf(node.loc.start), lineOf(node.loc.end)] : [];
        node.loc = start && end ? { start: { line: start, column: 0 }, end: { line: end, column: 0 } } : null;
      });
    },
  });
}
