import { type CommandArgument, forEachChild, parse, type SyntaxNode, type WordPart } from "unbash";

function isFixed(part: WordPart): boolean {
  if (part.type === "DoubleQuoted") return part.parts.every(isFixed);
  return part.type === "Literal" || part.type === "SingleQuoted" || part.type === "AnsiCQuoted";
}

/** What a word comes to, or undefined if that depends on variables, files or other commands. */
export function fixedValue(word: CommandArgument): string | undefined {
  return word.type === "Word" && (word.parts ?? []).every(isFixed) ? word.value : undefined;
}

/** The words of a line that is one plain command, with no expansion, assignment, redirection or operator. */
export function plainWords(line: string): string[] | undefined {
  const { commands, errors } = parse(line);
  const command = commands.length === 1 && !commands[0]?.background ? commands[0]?.command : undefined;
  if (errors?.length || command?.type !== "Command" || !command.name) return undefined;
  if (command.prefix.length > 0 || command.redirects.length > 0) return undefined;
  const words = [command.name, ...command.args].map(fixedValue);
  return words.every((word) => word !== undefined) ? words : undefined;
}

/** A node and all below it, each before those inside it. */
export function descendants(node: SyntaxNode, found: SyntaxNode[] = []): SyntaxNode[] {
  found.push(node);
  forEachChild(node, (child) => void descendants(child, found));
  return found;
}
