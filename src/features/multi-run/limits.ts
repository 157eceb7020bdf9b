import { MB } from "../../os/units.ts";

export const LIMITS = {
  repeat: 1000,
  jobs: 256,
  personas: 100,
  personasFileBytes: MB,
  /** For all the files that one pattern matches, together. */
  reportBytes: 256 * MB,
  answerBytes: 64 * 1024,
  /** Findings, requests and controls. */
  itemsInRun: 100_000,
  itemsInResult: 1_000_000,
  messagesInResult: 20_000,
  nesting: 100,
  nameLength: 500,
  messageLength: 500,
  routeLength: 2048,
} as const;

/** Cuts text that is only shown. */
export function clip(text: string, length: number): string {
  return text.length <= length ? text : `${text.slice(0, length).toWellFormed()}…`;
}

/** Cuts text that tells things apart, and keeps them apart. */
export function clipIdentity(text: string): string {
  if (text.length <= LIMITS.nameLength) return text;
  return `${clip(text, LIMITS.nameLength)}${Bun.CryptoHasher.hash("sha256", text, "hex").slice(0, 16)}`;
}
