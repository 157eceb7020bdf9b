import { existsSync, readFileSync, rmSync } from "node:fs";
import { PACKAGES, SCRIPTS, SHARED, write } from "./project.ts";

// What the agents do. It is fixed by the seed, and the same for every contender.

export interface FleetCheck {
  package: string;
  script: string;
}

/** New content for one file of an agent's work tree, from its present content. */
interface Edit {
  path: string;
  change(text: string): string;
}

/** One round of one agent: an edit, taking the last edit back, or nothing. */
export type Change = Edit | "take-back" | "none";

export const AGENTS = 4;
export const CHECKS: FleetCheck[] = PACKAGES.flatMap((name) =>
  Object.keys(SCRIPTS).map((script) => ({ package: name, script })),
);

const SHARES = { source: 40, test: 15, note: 20, "take-back": 10, none: 10, shared: 5 };

function seeded(seed: number): () => number {
  let count = 0;
  return () => Number(Bun.hash(`${seed} ${count++}`) % 1_000_000n) / 1_000_000;
}

function append(path: string, line: string): Edit {
  return { path, change: (text) => `${text}${line}\n` };
}

/** Each breaks a check from where a list of inputs would not look. */
function breakagesOf(own: string): Edit[] {
  return [
    { path: `packages/${own}/generated/limits.ts`, change: (text) => text.replace("= 3", '= "3"') },
    { path: "node_modules/ms/index.js", change: (text) => text.replace("s * 60", "s * 61") },
    { path: `packages/${own}/fixtures/expected.json`, change: (text) => text.replace("60000", "60001") },
  ];
}

function ownPackage(agent: number): string {
  const others = PACKAGES.filter((name) => name !== SHARED);
  return others[agent % others.length];
}

/** For each agent, its change in each round. */
export function planChanges(seed: number, rounds: number): Change[][] {
  const random = seeded(seed);
  const kinds = Object.entries(SHARES).flatMap(([kind, share]) => Array<string>(share).fill(kind));
  const draw = (agent: number, round: number): Change => {
    const [own, mark] = [ownPackage(agent), `agent${agent}round${round}`];
    const kind = kinds[Math.floor(random() * kinds.length)];
    if (kind === "take-back" || kind === "none") return kind;
    if (kind === "note")
      return append([`packages/${own}/README.md`, "README.md", "notes.md"][Math.floor(random() * 3)], mark);
    if (kind === "test")
      return append(`packages/${own}/test/wiring.test.ts`, `test("${mark}", () => expect(own).toBeDefined());`);
    return append(`packages/${kind === "shared" ? SHARED : own}/src/index.ts`, `export const ${mark} = ${round};`);
  };
  const plan = Array.from({ length: AGENTS }, (_, agent) =>
    Array.from({ length: rounds }, (_, round) => draw(agent, round)),
  );
  // Three agents each break something after their first round, and take that back in the next.
  const first = Math.floor(random() * AGENTS);
  for (let index = 0; index < 3; index++) {
    const [agent, round] = [(first + index) % AGENTS, 1 + Math.floor(random() * (rounds - 1))];
    plan[agent][round] = breakagesOf(ownPackage(agent))[index];
    if (round + 1 < rounds) plan[agent][round + 1] = "take-back";
  }
  return plan;
}

/** An agent's files, which remember what was done to them. */
export class Desk {
  private readonly undo: { path: string; before: string | undefined }[] = [];

  constructor(readonly tree: string) {}

  apply(change: Change): void {
    if (change === "none") return;
    if (change === "take-back") {
      const last = this.undo.pop();
      if (last?.before !== undefined) write(`${this.tree}/${last.path}`, last.before);
      else if (last) rmSync(`${this.tree}/${last.path}`);
      return;
    }
    const before = this.read(change.path);
    this.undo.push({ path: change.path, before });
    write(`${this.tree}/${change.path}`, change.change(before ?? ""));
  }

  /** Equal for two checks exactly when they read the same files: what a perfect memo would know. */
  identityOf({ package: name, script }: FleetCheck): string {
    const own = script === "test" ? ["test/wiring.test.ts", "fixtures/expected.json"] : ["generated/limits.ts"];
    // The legacy package's sources stand alone; only its tests import the shared one.
    const shared = script === "test" || name !== "legacy" ? [`packages/${SHARED}/src/index.ts`] : [];
    const installed = script === "test" ? ["node_modules/ms/index.js"] : [];
    const paths = [...["src/index.ts", ...own].map((path) => `packages/${name}/${path}`), ...shared, ...installed];
    return Bun.SHA256.hash(JSON.stringify([name, script, paths.map((path) => this.read(path))]), "hex");
  }

  private read(path: string): string | undefined {
    return existsSync(`${this.tree}/${path}`) ? readFileSync(`${this.tree}/${path}`, "utf8") : undefined;
  }
}
