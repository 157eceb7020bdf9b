import { type Command, type CommandArgument, forEachChild, parse, type SyntaxNode } from "unbash";
import { descendants, fixedValue } from "../../os/shell/words.ts";
import { type Rules, UNKNOWN_WORD, weigh } from "./weigh.ts";

/** A heavy command in a line. */
export interface Site {
  /** Where its program's name starts. A gate put here keeps the line's variables, redirections and pipes. */
  at: number;
  /** Where its last argument ends. */
  end: number;
  daemon: boolean;
  /** It is inside the quoted script of `sh -c`. */
  quoted: boolean;
}

/** A function may be called anywhere, and the others run beside their command, which could then wait for itself. */
const LEFT_ALONE: readonly SyntaxNode["type"][] = ["Function", "ProcessSubstitution", "Coproc", "HereDoc"];
const SHELL_PREFIXES = ["command", "exec"];

function wordOf(word: CommandArgument): string {
  const value = fixedValue(word);
  if (value !== undefined) return value;
  // `--filter=$NAME` is still a flag, `A=$B` an assignment, and `$ROOT/gradlew` a known program.
  return (
    /^(-[\w-]*|\w+=)/.exec(word.text)?.[0].concat(UNKNOWN_WORD) ??
    UNKNOWN_WORD + (/\/[\w.-]+(?="?$)/.exec(word.text) ?? "")
  );
}

/** The sites in the script of `bash -c '...'`, if its quotes hide nothing. */
function sitesInShell(words: readonly CommandArgument[], rules: Rules): Site[] {
  const [shell = "", flags = "", script = ""] = words.map(wordOf);
  const word = words[2];
  if (!word || !/(^|\/)(ba|z|da)?sh$/.test(shell) || !/^-[elux]*c$/.test(flags)) return [];
  if (word.text !== `'${script}'` && word.text !== `"${script}"`) return [];
  const start = word.pos + 1;
  return findSites(script, rules).map((site) => ({
    ...site,
    at: start + site.at,
    end: start + site.end,
    quoted: true,
  }));
}

function sitesOfCommand({ name, args }: Command, rules: Rules, redefined: ReadonlySet<string>): Site[] {
  if (!name || redefined.has(name.value)) return [];
  const words = SHELL_PREFIXES.includes(name.text) ? args : [name, ...args];
  const weight = weigh(words.map(wordOf), rules);
  const [first, last] = [words[0], words.at(-1)];
  if (weight === "light" || !first || !last) return sitesInShell(words, rules);
  return [{ at: first.pos, end: last.end, daemon: weight === "heavy-with-daemon", quoted: false }];
}

function isGate(node: SyntaxNode): boolean {
  return node.type === "Command" && /(^|\/)drover$/.test(node.name?.value ?? "") && node.args[0]?.text === "gate";
}

function namesDefinedBy(node: SyntaxNode): string[] {
  if (node.type === "Function") return [node.name.value];
  if (node.type !== "Command" || node.name?.value !== "alias") return [];
  return node.args.map(({ text }) => text.replace(/=.*/s, ""));
}

/** The heavy commands of a line, in order. A line that does not parse has none. */
export function findSites(line: string, rules: Rules): Site[] {
  const script = parse(line);
  const nodes = descendants(script);
  if (nodes.some((node) => node.type === "Script" && node.errors?.length)) return [];
  const redefined = new Set(nodes.flatMap(namesDefinedBy));
  const visit = (node: SyntaxNode): Site[] => {
    // Positions inside backquotes with escapes do not count from the line.
    if (LEFT_ALONE.includes(node.type) || (node.type === "Script" && node.source !== undefined)) return [];
    const inChildren: Site[][] = [];
    forEachChild(node, (child) => void inChildren.push(visit(child)));
    // Two gates in one pipeline could each wait for the other.
    if (node.type === "Pipeline" && node.commands.length > 1) {
      return descendants(node).some(isGate) ? [] : (inChildren.find((sites) => sites.length > 0) ?? []);
    }
    return [...(node.type === "Command" ? sitesOfCommand(node, rules, redefined) : []), ...inChildren.flat()];
  };
  return visit(script).sort((a, b) => a.at - b.at);
}
