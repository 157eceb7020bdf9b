import { LIMITS } from "./limits.ts";
import { itemCount } from "./make-record.ts";
import type { Finding, RunRecord } from "./record.ts";

/** One persona's runs so far. */
export interface Entries {
  /** Without their findings' messages, which would be most of the memory and of the result. */
  runs: RunRecord[];
  /** The first message of each finding, by its identity. */
  messages: Map<string, string>;
}

/** Collects the records that the result is made from. */
export class Ledger {
  /** `undefined` is the key where the plan has no personas. */
  readonly personas = new Map<string | undefined, Entries>();
  private items = 0;
  private messages = 0;

  get isFull(): boolean {
    return this.items > LIMITS.itemsInResult;
  }

  add(persona: string | undefined, record: RunRecord): void {
    const entries: Entries = this.personas.get(persona) ?? { runs: [], messages: new Map() };
    this.personas.set(persona, entries);
    const lighten = ({ message, ...finding }: Finding): Finding => {
      if (message && !entries.messages.has(finding.id) && this.messages++ < LIMITS.messagesInResult) {
        entries.messages.set(finding.id, message);
      }
      return finding;
    };
    entries.runs.push({ ...record, findings: record.findings.map(lighten) });
    this.items += itemCount(record);
  }
}
