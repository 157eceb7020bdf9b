import { type Fields, fields, isFields, list, number, objects, text } from "../../../os/json.ts";
import { type Finding, UnreadableReport } from "../record.ts";
import { type AnalyserResult, excerpt, identity, present, type Report, requireFew } from "./report.ts";

/** What Semgrep gives every result for a fingerprint, unless its user is logged in. */
const NO_FINGERPRINT = "requires login";
/** Fields that differ from run to run, or between two mentions of one result. */
const VOLATILE = new Set(["guid", "correlationGuid", "provenance"]);

export function isSarif(document: unknown): boolean {
  const { runs, version, $schema } = fields(document);
  if (text($schema)?.toLowerCase().includes("sarif")) return true;
  return Array.isArray(runs) && (version === "2.1.0" || objects(runs).some((run) => isFields(run.tool)));
}

function counts({ kind, suppressions, baselineState }: Fields): boolean {
  const suppressed = objects(suppressions).some(({ status }) => (status ?? "accepted") === "accepted");
  // `absent` marks a result of the baseline that this run no longer found.
  const isProblem = !["pass", "open", "informational", "notApplicable", "review"].includes(text(kind) ?? "fail");
  return isProblem && !suppressed && baselineState !== "absent";
}

function at(items: unknown, index: unknown): Fields {
  return fields(list(items)[number(index) ?? -1]);
}

function fileOf(physical: Fields, run: Fields): string {
  const location = fields(physical.artifactLocation);
  const uri = text(location.uri) ?? text(fields(at(run.artifacts, location.index).location).uri) ?? "";
  try {
    return decodeURIComponent(uri.replace(/^file:\/\//, ""));
  } catch {
    return uri;
  }
}

function positionOf(location: Fields): string | undefined {
  const { startLine, startColumn, charOffset, byteOffset } = fields(fields(location.physicalLocation).region);
  const [line, column, offset] = [number(startLine), number(startColumn), number(charOffset ?? byteOffset)];
  if (line !== undefined) return `line ${line}${column === undefined ? "" : `:${column}`}`;
  return offset === undefined ? text(at(location.logicalLocations, 0).fullyQualifiedName) : `offset ${offset}`;
}

/** The text that goes into an identity, and the text to show, for which the standard's whole look-up is made. */
function messagesOf(result: Fields, rule: Fields, component: Fields): { identifying: string; shown: string } {
  const message = fields(result.message);
  const stored = (strings: unknown): string | undefined => text(fields(fields(strings)[text(message.id) ?? ""]).text);
  const values = list(message.arguments).map((value) => excerpt(text(value)) ?? "");
  const fill = (template: string | undefined, slots: RegExp): string =>
    template?.replace(slots, (slot, index?: string) => (index ? (values[Number(index)] ?? slot) : slot.slice(1))) ??
    [text(message.id), ...values].join(" ");
  const template = text(message.text) ?? stored(rule.messageStrings) ?? text(message.markdown);
  return {
    identifying: fill(template, /\{(\d+)\}/g),
    shown: fill(template ?? stored(component.globalMessageStrings), /\{\{|\}\}|\{(\d+)\}/g),
  };
}

function findingOf(result: Fields, run: Fields, rulesById: ReadonlyMap<unknown, Fields>): Finding {
  const reference = fields(result.rule);
  const tool = fields(run.tool);
  const component = reference.toolComponent ? at(tool.extensions, fields(reference.toolComponent).index) : tool.driver;
  const indexed = at(fields(component).rules, result.ruleIndex ?? reference.index);
  const ruleId = text(result.ruleId) ?? text(reference.id) ?? text(indexed.id) ?? "";
  const location = at(result.locations, 0);
  const file = fileOf(fields(location.physicalLocation), run);
  const message = messagesOf(result, rulesById.get(ruleId) ?? indexed, fields(component));
  const prints = Object.entries({ ...fields(result.partialFingerprints), ...fields(result.fingerprints) })
    .filter(([, value]) => value !== NO_FINGERPRINT)
    .map(([name, value]) => `${name}=${text(value)}`);
  return {
    id: identity("sarif", [ruleId, file, ...(prints.length > 0 ? prints.sort() : [message.identifying])]),
    kind: "sarif",
    title: present([ruleId, excerpt(message.shown)]).join(": "),
    file: excerpt(file),
    place: positionOf(location),
  };
}

/** The standard says that a notification of level `error` means a failed run, whose results may be incomplete. */
function requireSuccess(invocation: Fields): void {
  const notes = [invocation.toolExecutionNotifications, invocation.toolConfigurationNotifications].flatMap(objects);
  const error = notes.find(({ level }) => level === "error");
  if (invocation.executionSuccessful !== false && !error) return;
  const sign = invocation.executionSuccessful === false ? "executionSuccessful is false" : "a notification is an error";
  const why = excerpt(text(fields((error ?? notes[0])?.message).text));
  throw new UnreadableReport(`says that the tool failed (${sign})${why ? `: ${why}` : ""}`);
}

/** Of results with one identity, those that differ in anything get a place each, whatever order they came in. */
function keepApart(namesakes: readonly AnalyserResult[]): Finding[] {
  if (namesakes.length === 1) return namesakes.map(({ finding }) => finding);
  const contentOf = ({ finding, source }: AnalyserResult): string =>
    JSON.stringify([finding.title, source], (key, value) => (VOLATILE.has(key) ? undefined : value));
  const distinct = [...new Map(namesakes.map((one) => [contentOf(one), one.finding]))];
  const seenAt = new Map<string | undefined, number>();
  return distinct
    .sort(([one], [other]) => (one < other ? -1 : 1))
    .map(([, finding]) => {
      const nth = (seenAt.get(finding.place) ?? 0) + 1;
      seenAt.set(finding.place, nth);
      const place = present([finding.place, nth > 1 ? `#${nth}` : undefined]).join(" ") || undefined;
      return { ...finding, place, hasNamesake: distinct.length > 1 || undefined };
    });
}

/** For all of a run's logs at once, since results in two of them can share an identity too. */
export function analyserFindings(results: readonly AnalyserResult[]): Finding[] {
  return [...Map.groupBy(results, ({ finding }) => finding.id).values()].flatMap(keepApart);
}

export function readSarif(document: unknown): Report {
  const runs = list(fields(document).runs).map(fields);
  if (runs.length === 0) throw new UnreadableReport("holds no SARIF runs");
  const results = runs.flatMap((run) => {
    objects(run.invocations).forEach(requireSuccess);
    if (list(fields(run.externalPropertyFileReferences).results).length > 0)
      throw new UnreadableReport("keeps results in external property files, which drover does not read");
    if (!Array.isArray(run.results))
      throw new UnreadableReport("has a run with no list of results, so nothing was scanned");
    if (!run.results.every(isFields)) throw new UnreadableReport("has a result that is not an object");
    const driver = fields(fields(run.tool).driver);
    const rulesById = new Map(objects(driver.rules).map((rule) => [rule.id, rule]));
    const problems = run.results.filter(counts);
    requireFew(problems.length);
    return problems.map((result) => ({ finding: findingOf(result, run, rulesById), source: [driver.name, result] }));
  });
  return { results };
}
