import { gateLimitMs, variable, wholeVariable } from "../../../config/variables.ts";
import { shellQuote } from "../../../os/shell/quote.ts";
import { type ProjectRules, scriptsUseDaemon } from "../heavy/project-rules.ts";
import { findSites, type Site } from "../heavy/sites.ts";
import type { Rules } from "../heavy/weigh.ts";
import type { Answer } from "./answers.ts";
import type { HookEvent } from "./events.ts";

interface GatingTerms {
  rules: Rules;
  rewrite: boolean;
  /** This binary, and whether the agent's shell finds it as `drover`. */
  program: { path: string; onPath: boolean };
  /** The Bash tool's timeout when the agent gives none, and the most that it may give. */
  toolTimeout: { defaultMs: number; longestMs: number };
  gateTimeoutMs: number;
}

const LONGEST_LINE = 256 * 1024;
/** The parser reads the rest of the line again for each level of `$(`. */
const DEEPEST_PARENTHESES = 100;
/** A longer line is not repeated in a denial, where it might be cut. */
const LONGEST_SHOWN = 8000;
const BACKGROUND_TIMEOUT_MS = 1_800_000;
const MAY_CHANGE_PATH = /\b(PATH|path)=|\bunset\b.*\bPATH\b/;

interface Budget {
  /** The tool's timeout for the gated line. */
  timeoutMs: number;
  waitMs: number;
}

/** The wait must run out before the tool's timeout does, so that the agent learns that the command never started. */
function budgetFor(input: Record<string, unknown>, { rewrite, toolTimeout }: GatingTerms): Budget {
  const inBackground = input.run_in_background === true;
  const fallbackMs = inBackground ? BACKGROUND_TIMEOUT_MS : toolTimeout.defaultMs;
  const givenMs = typeof input.timeout === "number" && input.timeout > 0 ? input.timeout : fallbackMs;
  const ownMs = inBackground ? givenMs : Math.min(givenMs, toolTimeout.longestMs);
  const timeoutMs = rewrite ? Math.max(ownMs, toolTimeout.longestMs) : ownMs;
  return { timeoutMs, waitMs: Math.max(timeoutMs - ownMs, ownMs / 2) };
}

function gateFor(site: Site, program: string, waitMs: number, timeoutMs: number | undefined): string {
  const flags = [
    `--wait ${Math.floor(waitMs / 1000)}s`,
    ...(timeoutMs ? [`--timeout ${Math.ceil(timeoutMs / 1000)}s`] : []),
    ...(site.daemon ? ["--keep-strays"] : []),
  ];
  return `${program} gate ${flags.join(" ")} -- `;
}

function denial(reason: string): Answer {
  return { kind: "deny", reason };
}

function isPastLimits(line: string): boolean {
  if (line.length > LONGEST_LINE) return true;
  let depth = 0;
  return (line.match(/[()]/g) ?? []).some((mark) => {
    depth = Math.max(depth + (mark === "(" ? 1 : -1), 0);
    return depth > DEEPEST_PARENTHESES;
  });
}

/** Denies or rewrites a line that has heavy commands. Only text is inserted, so all else in it stays as it was. */
function answerHeavyLine(line: string, input: Record<string, unknown>, terms: GatingTerms): Answer | undefined {
  if (isPastLimits(line)) return undefined;
  const { path, onPath } = terms.program;
  const program = onPath && !MAY_CHANGE_PATH.test(line) ? "drover" : shellQuote(path);
  // Inside `sh -c '...'`, a path that needs quotes would end the script's own.
  const sites = findSites(line, terms.rules).filter(({ quoted }) => !quoted || !program.includes("'"));
  if (sites.length === 0) return undefined;
  const { timeoutMs, waitMs } = budgetFor(input, terms);
  // The gate's own deadline must not end what the tool would have let run.
  const deadlineMs = terms.gateTimeoutMs > 0 && timeoutMs > terms.gateTimeoutMs ? timeoutMs : undefined;
  const gates = sites.map((site) => gateFor(site, program, waitMs / sites.length, deadlineMs));
  const pieces = sites.map(({ at }, index) => gates[index] + line.slice(at, sites[index + 1]?.at));
  const command = line.slice(0, sites[0]?.at) + pieces.join("");
  if (terms.rewrite) {
    const updatedInput = { ...input, command, ...(input.run_in_background === true ? {} : { timeout: timeoutMs }) };
    return { kind: "rewrite", input: updatedInput };
  }
  const why =
    "Heavy commands take turns on this machine. Exit 75 means that no turn came and nothing ran: " +
    "try again with a longer --wait and tool timeout.";
  if (command.length <= LONGEST_SHOWN) return denial(`${why} Run this instead:\n\n${command}`);
  const changes = sites.map(({ at, end }, index) => gates[index] + line.slice(at, Math.min(end, at + 200)));
  return denial(
    `${why} Run it again with a gate before each of these:\n\n${[...new Set(changes)].slice(0, 20).join("\n")}`,
  );
}

/** For a session without shims. Its permission rules will see the gated line, not the one that the agent typed. */
export function answerUnshimmed(
  { command, input }: HookEvent & { kind: "shell" },
  project: ProjectRules,
  rewrite: boolean,
): Answer | undefined {
  // Copilot runs Claude Code's hooks too, and can never get the shims from one.
  if (variable("GOVERN_DISABLE") === "1" || variable("COPILOT_PROJECT_DIR")) return undefined;
  const defaultMs = wholeVariable("BASH_DEFAULT_TIMEOUT_MS") || 120_000;
  return answerHeavyLine(command, input, {
    rules: { ...project, scriptsUseDaemon: scriptsUseDaemon(project.root) },
    rewrite,
    program: { path: process.execPath, onPath: Bun.which("drover") !== null },
    toolTimeout: { defaultMs, longestMs: Math.max(wholeVariable("BASH_MAX_TIMEOUT_MS") || 600_000, defaultMs) },
    gateTimeoutMs: gateLimitMs("GOVERN_GATE_TIMEOUT"),
  });
}
