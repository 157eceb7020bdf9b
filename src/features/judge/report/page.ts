import { relative } from "node:path";
import type { CheckResult } from "../../../checks/result.ts";
import {
  badge,
  type Content,
  dataTable,
  fileAddress,
  type Html,
  html,
  renderPage,
  type Tone,
} from "../../../cli/pages/page.ts";
import { formatDuration, plural } from "../../../os/units.ts";
import type { CandidateResult, JudgeResult, PairRecord, Status, Vote } from "../result.ts";
import { describeUsage, formatCost } from "../usage.ts";
import { diffView } from "./diff-view.ts";
import { JUDGE_STYLE } from "./style.ts";
import { caveats, describePair, headline } from "./text.ts";

export interface JudgePage {
  command: string;
  task: string;
  result: JudgeResult;
  /** The result folder, from which links count. */
  folder: string;
  /** The start of a candidate's text or diff, by its `file`. */
  excerptOf(file: string): { text: string; isWhole: boolean } | undefined;
  /** What the command adds below the outcome, and below the candidates' table. */
  lead?: Content;
  extra?: Content;
}

const CHECK_TONES: Record<CheckResult["state"], Tone> = { pass: "good", fail: "bad", unrun: "warn", "n/a": "muted" };
const OUTCOME_TONES: Record<JudgeResult["outcome"], Tone> = { winner: "good", undecided: "warn", "no-survivor": "bad" };
const LONGEST_OPEN_TASK = 600;

function statusBadge(status: Status): Html {
  const isHarmless = ["survived", "duplicate", "empty", "overtaken"].includes(status);
  return badge(status === "winner" ? "good" : isHarmless ? "muted" : "bad", status);
}

export function logLink(folder: string, path: string, label: Content): Html {
  return html`<a href="${fileAddress(relative(folder, path))}">${label}</a>`;
}

export function checkCell(folder: string, check: CheckResult | undefined): Content {
  if (!check) return html`<span class="muted">–</span>`;
  const time = check.memoHit ? "memo" : formatDuration(check.ranMs);
  return [badge(CHECK_TONES[check.state], check.state), " ", check.logPath && logLink(folder, check.logPath, time)];
}

function standings({ result: { candidates, bases }, folder }: JudgePage): Html {
  const names = [...new Set([...bases, ...candidates].flatMap(({ checks }) => checks.map(({ name }) => name)))];
  const cells = (checks: CheckResult[]): Content[] =>
    names.map((name) =>
      checkCell(
        folder,
        checks.find((check) => check.name === name),
      ),
    );
  return dataTable(
    ["Candidate", "Status", ...names.map((name) => html`<code>${name}</code>`), "Wins", "Note"],
    [
      ...candidates.map(({ name, status, checks, wins, why, flags }) => [
        name,
        statusBadge(status),
        ...cells(checks),
        status === "winner" || status === "survived" ? wins : "",
        [why, " ", flags.length > 0 && badge("warn", "touches tests or checks")],
      ]),
      ...bases.map(({ commit, checks }) => [
        html`<span class="muted">base ${commit.slice(0, 8)}</span>`,
        "",
        ...cells(checks),
        "",
        html`<span class="muted">before any change</span>`,
      ]),
    ],
  );
}

function candidateCard({ excerptOf }: JudgePage, candidate: CandidateResult): Content {
  const { name, kind, status, count, changedFiles, flags, file } = candidate;
  const excerpt = file === null ? undefined : excerptOf(file);
  if (!file || !excerpt) return undefined;
  const facts = [changedFiles !== null && plural(changedFiles, "file"), count > 1 && `produced ${count} times`];
  return html`<section class="card ${status === "winner" && "won"}">
<h3>${name} ${statusBadge(status)}</h3>
<p class="muted">${facts.map((fact) => fact && `${fact} · `)}<a href="${fileAddress(file)}">${excerpt.isWhole ? "raw" : "only the start is shown; see it all"}</a></p>
${flags.map((flag) => html`<p class="notice warn">${flag}</p>`)}
${kind === "text" ? html`<pre tabindex="0">${excerpt.text}</pre>` : diffView(excerpt.text)}
</section>`;
}

function voteRow({ judge, shownFirst, kind, for: choice, reason }: Vote): Content[] {
  const verdict =
    kind === "vote" ? badge("good", choice) : badge(kind === "tie" ? "muted" : kind === "error" ? "bad" : "warn", kind);
  return [judge, shownFirst, verdict, html`<div class="reason">${reason}</div>`];
}

function pairCard(pair: PairRecord, isKnockout: boolean): Html {
  return html`<section class="card pair">
<h3>${isKnockout && `Round ${pair.round}: `}${pair.a} against ${pair.b}</h3>
<p class="${pair.result === "decided" ? "good" : "warn"}">${describePair(pair)}</p>
${pair.votes.length > 0 && dataTable(["Judge", "Shown as A", "Verdict", "Reason"], pair.votes.map(voteRow))}
</section>`;
}

function votes({ pairs, judges, rule, format, usage }: JudgeResult): Content {
  if (pairs.length === 0) return undefined;
  const tallies = judges.map(({ name, calls, flips, unreadable, errors, usage }) => [
    ...[name, calls, flips, unreadable, errors],
    formatCost(usage.costUsd) || "–",
  ]);
  return html`<h2>Votes</h2>
<p class="muted">A ${format.replace("-", " ")} under the ${rule} rule: ${describeUsage(usage)}.</p>
${dataTable(["Judge", "Calls", "Flips with the order", "Unreadable", "Errors", "Cost"], tallies)}
${pairs.map((pair) => pairCard(pair, format === "knockout"))}`;
}

export function judgePage(page: JudgePage): string {
  const { command, task, result, lead, extra } = page;
  const rank = ({ status, wins }: CandidateResult): number =>
    status === "winner" ? 1e6 : status === "survived" ? 1 + wins : 0;
  const distinct = result.candidates
    .filter(({ sameAs }) => sameAs === null)
    .sort((one, other) => rank(other) - rank(one));
  const cards = distinct.map((candidate) => candidateCard(page, candidate));
  const body = html`<h1>drover ${command}</h1>
<p class="notice ${OUTCOME_TONES[result.outcome]}"><strong>${headline(result)}</strong></p>
${lead}
${caveats(result).map((caveat) => html`<p class="notice warn">${caveat}</p>`)}
<details ${task.length <= LONGEST_OPEN_TASK && "open"}><summary>Task</summary><pre>${task}</pre></details>
<h2>Candidates and checks</h2>
${standings(page)}
${extra}
${cards.some(Boolean) && html`<h2>Side by side</h2><div class="abreast">${cards}</div>`}
${votes(result)}`;
  return renderPage({ title: `${headline(result)} · drover ${command}`, body, style: JUDGE_STYLE });
}
