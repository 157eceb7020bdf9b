import { type Fields, fields, isFields, list, number, objects, text } from "../../../os/json.ts";
import { type Finding, UnreadableReport } from "../record.ts";
import { excerpt, identity, type Report, requireFew } from "./report.ts";

export function isSarif(document: unknown): boolean {
  const { runs, version, $schema } = fields(document);
  if (text($schema)?.toLowerCase().includes("sarif")) return true;
  return Array.isArray(runs) && (version === "2.1.0" || objects(runs).some((run) => isFields(run.tool)));
}

function counts({ kind, suppressions, baselineState }: Fields): boolean {
  const suppressed = objects(suppressions).some(({ status }) => (status ?? "accepted") === "accepted");
  // `absent` marks a result of the baseline that this run no longer found.
  return (kind ?? "fail") === "fail" && !suppressed && baselineState !== "absent";
}

function at(items: unknown, index: unknown): Fields {
  return fields(list(items)[number(index) ?? -1]);
}

function fileOf(result: Fields, run: Fields): string {
  const location = fields(fields(at(result.locations, 0).physicalLocation).artifactLocation);
  const uri = text(location.uri) ?? text(fields(at(run.artifacts, location.index).location).uri) ?? "";
  try {
    return decodeURIComponent(uri.replace(/^file:\/\//, ""));
  } catch {
    return uri;
  }
}

function messageOf(result: Fields, rule: Fields): string {
  const message = fields(result.message);
  const stored = fields(fields(rule.messageStrings)[text(message.id) ?? ""]).text;
  const template = text(message.text) ?? text(stored) ?? text(message.markdown);
  const values = list(message.arguments).map((value) => excerpt(text(value)) ?? "");
  if (template === undefined) return [text(message.id), ...values].join(" ");
  return template.replace(/\{(\d+)\}/g, (slot, index: string) => values[Number(index)] ?? slot);
}

function findingOf(result: Fields, run: Fields, rulesById: ReadonlyMap<unknown, Fields>): Finding {
  const reference = fields(result.rule);
  const tool = fields(run.tool);
  const component = reference.toolComponent ? at(tool.extensions, fields(reference.toolComponent).index) : tool.driver;
  const indexed = at(fields(component).rules, result.ruleIndex ?? reference.index);
  const ruleId = text(result.ruleId) ?? text(reference.id) ?? text(indexed.id) ?? "";
  const file = fileOf(result, run);
  const message = messageOf(result, rulesById.get(ruleId) ?? indexed);
  const prints = Object.entries({ ...fields(result.partialFingerprints), ...fields(result.fingerprints) });
  const fingerprint = prints.map(([name, value]) => `${name}=${text(value)}`).sort();
  return {
    id: identity("sarif", [ruleId, file, ...(prints.length > 0 ? fingerprint : [message])]),
    kind: "sarif",
    title: [ruleId, excerpt(message)].filter(Boolean).join(": "),
    file: excerpt(file),
  };
}

export function readSarif(document: unknown): Report {
  const runs = list(fields(document).runs).map(fields);
  if (runs.length === 0) throw new UnreadableReport("holds no SARIF runs");
  const findings = runs.flatMap((run) => {
    const failed = objects(run.invocations).find((invocation) => invocation.executionSuccessful === false);
    if (failed) {
      const why = excerpt(text(fields(at(failed.toolExecutionNotifications, 0).message).text));
      throw new UnreadableReport(`says that the tool failed (executionSuccessful is false)${why ? `: ${why}` : ""}`);
    }
    if (!Array.isArray(run.results))
      throw new UnreadableReport("has a run with no list of results, so nothing was scanned");
    if (!run.results.every(isFields)) throw new UnreadableReport("has a result that is not an object");
    const rulesById = new Map(objects(fields(fields(run.tool).driver).rules).map((rule) => [rule.id, rule]));
    const results = run.results.filter(counts);
    requireFew(results.length);
    return results.map((result) => findingOf(result, run, rulesById));
  });
  return { findings };
}
