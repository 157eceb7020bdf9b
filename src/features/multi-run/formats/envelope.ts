import { type Fields, fields, isFields, list, number, objects, strings, text } from "../../../os/json.ts";
import { clipIdentity, LIMITS } from "../limits.ts";
import { ENDINGS, fold, OUTCOMES } from "../outcome.ts";
import {
  crashed,
  type EnvelopeUsage,
  type Finding,
  mergeRequests,
  type RunReading,
  statusesIn,
  UnreadableReport,
} from "../record.ts";
import { excerpt } from "./report.ts";
import { pathOf, routeOf } from "./route.ts";

const LOGIN_SEGMENT = /^(log-?in|sign-?in|sign-?up|auth|authenticate|sso)$/i;
/** A control is its role and then its name, as in `textbox "Password"`. */
const PASSWORD_FIELD = /^(textbox|searchbox)\b.*\b(password|passcode|passwort|mot de passe)\b/is;

/** Why a run that was given a login seems to have started without it. */
function lostLogin(data: Fields, firstPage: Fields | undefined): string | undefined {
  const told = text(fields(data.sessionLost).reason);
  if (told !== undefined || !firstPage || !text(fields(data.target).storageStatePath)) return told;
  const url = text(firstPage.url) ?? "";
  const segments = pathOf(url).split("/");
  if (segments.some((segment) => LOGIN_SEGMENT.test(segment))) return `it started on a login page, ${routeOf(url)}`;
  const asksPassword = strings(firstPage.controls).some((control) => PASSWORD_FIELD.test(control));
  return asksPassword ? `its first page, ${routeOf(url)}, asked for a password` : undefined;
}

export interface EnvelopeContext {
  /** `--strategy goal`. */
  hasGoal: boolean;
  /** Gives undefined for a file that is missing or not JSON. */
  loadTranscript(path: string): unknown;
}

export function isEnvelope(document: unknown): boolean {
  const { ok, data, error } = fields(document);
  return ok === true ? data !== undefined : ok === false && error !== undefined;
}

function nameAmong<Name extends string>(names: readonly Name[], value: unknown): Name | undefined {
  return names.find((name) => name === value);
}

function findingsOf(data: Fields): Finding[] {
  const placeOf = (item: Fields): string => routeOf(text(item.route) ?? text(item.url) ?? "/");
  const marked = (kind: string, item: Fields, mark = item.fingerprint, title = item.title): Finding[] => {
    if (typeof mark !== "string") return [];
    const route = placeOf(item);
    return [{ id: `${kind}:${mark}@${route}`, kind, title: text(title) ?? mark, fingerprint: mark, route }];
  };
  const usability = (item: Fields): Finding[] => {
    if (typeof item.rubricItemId !== "string") return [];
    const route = placeOf(item);
    const id = `ux:${item.rubricItemId}@${route}[${strings(item.controls).sort().join("|")}]`;
    return [{ id, kind: "ux", title: text(item.observation) ?? item.rubricItemId, route }];
  };
  return [
    ...objects(data.defects).flatMap((item) =>
      marked(item.kind === "invariant" ? "invariant" : `defect/${text(item.kind) ?? "unknown"}`, item),
    ),
    ...objects(data.hangs).flatMap((item) => marked("hang", item)),
    ...objects(data.advisories).flatMap((item) => marked(`advisory/${text(item.kind) ?? "signal"}`, item)),
    ...objects(fields(data.coverage).defects).flatMap((item) =>
      marked("coverage-defect", item, item.stateFingerprint ?? null, item.reason),
    ),
    ...objects(fields(data.report).findings).flatMap(usability),
  ];
}

function requestsOf(data: Fields): RunReading["requests"] {
  return mergeRequests(
    Object.entries(fields(fields(data.timing).endpoints))
      .filter(([, endpoint]) => isFields(endpoint) && endpoint.kind !== "asset")
      .map(([name, endpoint]) => [clipIdentity(name), statusesIn(list(fields(endpoint).statuses))]),
  );
}

function usageOf(usage: Fields): EnvelopeUsage | undefined {
  const [judgments, generations] = [number(usage.judgments), number(usage.generations)];
  if (judgments === undefined || generations === undefined) return undefined;
  const totalUsd = number(usage.totalUsd);
  return {
    judgments,
    generations,
    inputTokens: number(usage.inputTokens) ?? 0,
    outputTokens: number(usage.outputTokens) ?? 0,
    jevUsd: number(usage.jevUsd),
    generationUsd: number(usage.generationUsd),
    totalUsd,
    priced: totalUsd === undefined ? "none" : (usage.priced ?? "full") === "full" ? "full" : "partial",
  };
}

function failureOf(data: Fields): Pick<RunReading, "reason" | "failureKind"> {
  const failures = [fields(fields(data.crash).failure), fields(data.failure)];
  const told = failures.find(({ message }) => typeof message === "string");
  return {
    reason: excerpt(told ? [text(told.kind), told.message].filter(Boolean).join(": ") : text(data.reason)),
    failureKind: excerpt(failures.map(({ kind }) => text(kind)).find(Boolean)),
  };
}

function isShallow(value: unknown, levels: number): boolean {
  if (typeof value !== "object" || value === null) return true;
  return levels > 0 && Object.values(value).every((inner) => isShallow(inner, levels - 1));
}

function answerOf({ answer }: Fields): unknown {
  if (answer === null || answer === undefined) return undefined;
  const fits = isShallow(answer, LIMITS.nesting) && JSON.stringify(answer).length <= LIMITS.answerBytes;
  return fits ? answer : "(too large to repeat here; see run.envelope.json)";
}

export function readEnvelope(document: unknown, { hasGoal, loadTranscript }: EnvelopeContext): RunReading {
  const { ok, data: content, error } = fields(document);
  if (typeof ok !== "boolean") throw new UnreadableReport('is not an envelope: it has no "ok" that is true or false');
  if (!ok) {
    const code = excerpt(text(fields(error).code)) ?? "E_UNKNOWN";
    const message = excerpt(text(fields(error).message) ?? text(error)) ?? "no message";
    return { ...crashed(code, message), reason: `${code}: ${message}` };
  }
  const data = fields(content);
  const goalOutcome = hasGoal ? (nameAmong(ENDINGS, data.goalOutcome) ?? nameAmong(ENDINGS, data.outcome)) : undefined;
  const outcome =
    nameAmong(OUTCOMES, data.missionOutcome) ?? (goalOutcome ? fold(goalOutcome) : nameAmong(OUTCOMES, data.outcome));
  const path = Array.isArray(data.transcript) ? undefined : text(data.transcriptPath);
  const pages = objects(path === undefined ? data.transcript : loadTranscript(path));
  const { reason, failureKind } = failureOf(data);
  const advice = nameAmong(ENDINGS, data.goalOutcome ?? data.outcome) ? "; a goal's ending needs --strategy goal" : "";
  return {
    missionOutcome: outcome ?? "crashed",
    goalOutcome,
    exitCode: number(data.exitCode),
    reason: reason ?? (outcome ? undefined : `the envelope names no known outcome${advice}`),
    failureKind,
    findings: findingsOf(data),
    requests: requestsOf(data),
    controls: [...new Set(pages.flatMap((page) => strings(page.controls).map(clipIdentity)))].sort(),
    answer: answerOf(data),
    resultPath: text(data.resultPath) ?? text(data.reportPath),
    sessionLost: excerpt(lostLogin(data, pages[0])),
    usage: usageOf(fields(data.usage)),
  };
}
