import type { Reading } from "./panel/reply.ts";

export const RULES = ["pool", "cascade"] as const;

export type Rule = (typeof RULES)[number];

/** Of a pair's sides `a` and `b`, `ab` shows `a` first and `ba` shows `b` first. */
export type Order = "ab" | "ba";

export interface Call {
  /** The judge's place in the panel. */
  judge: number;
  order: Order;
}

/** `level`: readable verdicts favour neither side. `unanswered`: errors or unreadable replies left it open. */
export type PairResult = "a" | "b" | "level" | "unanswered";

export type RuleStep = { result: PairResult } | { ask: Call[] };

/** A call's reading in terms of the pair's sides, or undefined while it has not been made. */
export type Known = (call: Call) => Reading | undefined;

/** Turns a reading of positions into one of sides. */
export function sideOf(reading: Reading, order: Order): Reading {
  if (order === "ab") return reading;
  return reading === "a" ? "b" : reading === "b" ? "a" : reading;
}

export function callsOf(judge: number): [Call, Call] {
  return [
    { judge, order: "ab" },
    { judge, order: "ba" },
  ];
}

export function isReadable(reading: Reading | undefined): boolean {
  return reading === "a" || reading === "b" || reading === "tie";
}

function poolStep(judges: number, known: Known): RuleStep {
  const calls = Array.from({ length: judges }, (_, judge) => callsOf(judge)).flat();
  const readings = calls.map(known);
  const open = calls.filter((_, index) => readings[index] === undefined);
  const lead = readings.filter((side) => side === "a").length - readings.filter((side) => side === "b").length;
  const shortOfQuorum = judges + 1 - readings.filter(isReadable).length;
  if (shortOfQuorum > open.length) return { result: "unanswered" };
  if (shortOfQuorum <= 0 && Math.abs(lead) > open.length) return { result: lead > 0 ? "a" : "b" };
  if (open.length === 0) return { result: "level" };
  // The fewest calls that could give a side the pair: they can run at once, and none is wasted on a clear case.
  const toOutrun = Math.floor((open.length - Math.abs(lead)) / 2) + 1;
  return { ask: open.slice(0, Math.max(shortOfQuorum, toOutrun)) };
}

function cascadeStep(judges: number, known: Known): RuleStep {
  let result: PairResult = "level";
  for (let judge = 0; judge < judges; judge++) {
    const open = callsOf(judge).filter((call) => known(call) === undefined);
    if (open.length > 0) return { ask: open };
    const [first, second] = callsOf(judge).map(known);
    if (first === second && (first === "a" || first === "b")) return { result: first };
    if (!isReadable(first) || !isReadable(second)) result = "unanswered";
  }
  return { result };
}

/** The pair's result if no further call could change it, else the calls to make next. */
export function nextStep(rule: Rule, judges: number, known: Known): RuleStep {
  return rule === "pool" ? poolStep(judges, known) : cascadeStep(judges, known);
}

/** What a rule makes of replies that are all at hand, and how many of them it would have asked for. */
export function replayRule(
  rule: Rule,
  judges: number,
  answer: (call: Call) => Reading,
): { result: PairResult; calls: number } {
  const asked = new Set<string>();
  const known: Known = (call) => (asked.has(`${call.judge}${call.order}`) ? answer(call) : undefined);
  for (;;) {
    const step = nextStep(rule, judges, known);
    if ("result" in step) return { result: step.result, calls: asked.size };
    for (const { judge, order } of step.ask) asked.add(`${judge}${order}`);
  }
}
