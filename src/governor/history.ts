import type { Database } from "bun:sqlite";
import { withDatabase } from "../os/database.ts";
import { DroverError, errorMessage } from "../os/errors.ts";
import { exists } from "../os/small-files.ts";

const MARGIN = 1.2;
const LEAST_PRICE_MB = 32;

export interface PastRun {
  peakMb: number;
  ranMs: number;
  /** It came to its own end, so its peak and its time are the whole job's. */
  finished: boolean;
}

/** The price and the duration to expect, from a label's recent runs. */
export function learn(runs: readonly PastRun[], defaultPriceMb: number): { priceMb: number; expectedMs?: number } {
  const seenMb = Math.ceil(Math.max(0, ...runs.map(({ peakMb }) => peakMb)) * MARGIN);
  const times = runs.filter(({ finished }) => finished).map(({ ranMs }) => ranMs);
  // A run that was cut short only shows what the job needs at least.
  if (times.length === 0) return { priceMb: Math.max(seenMb, defaultPriceMb) };
  return { priceMb: Math.max(seenMb, LEAST_PRICE_MB), expectedMs: times.sort((a, b) => a - b)[times.length >> 1] };
}

export interface History {
  path: string;
  warn(message: string): void;
}

export interface LoggedRun {
  /** Epoch milliseconds. */
  finishedAt: number;
  label: string;
  repository: string;
  waitedMs: number;
  ranMs: number;
  peakMb: number;
  exitCode: number;
  ending: string;
  memoHit: boolean;
  /** For a memo hit, how long the stored run took. */
  savedMs: number;
}

const MOST_ROWS = 100_000;
const RECENT = { runs: 10, ms: 30 * 86_400_000 };
const COLUMNS = "finishedAt, label, repository, waitedMs, ranMs, peakMb, exitCode, ending, memoHit, savedMs";

/** A shell exits 126 or 127 when it cannot start a program, and a job that fails within a second did no real work. */
const GOT_GOING = "NOT (ending = 'exited' AND (exitCode IN (126, 127) OR (exitCode != 0 AND ranMs < 1000)))";

/** How a shell reports that a program inside it got no turn, timed out, or was killed. */
function isCutShort(exitCode: number): boolean {
  return exitCode === 75 || exitCode >= 124;
}

const SCHEMA = {
  steps: [
    `CREATE TABLE runs (id INTEGER PRIMARY KEY, finishedAt INTEGER NOT NULL, label TEXT NOT NULL,
       repository TEXT NOT NULL, waitedMs INTEGER NOT NULL, ranMs INTEGER NOT NULL, peakMb INTEGER NOT NULL,
       exitCode INTEGER NOT NULL, ending TEXT NOT NULL, memoHit INTEGER NOT NULL, savedMs INTEGER NOT NULL);
     CREATE INDEX measured ON runs (repository, label) WHERE ending NOT IN ('memo-hit', 'no-turn', 'not-found', 'not-executable')`,
  ],
};

/** Trouble with the history costs the history, never the command. Only a newer format is refused. */
function bestEffort<T>({ path, warn }: History, work: (database: Database) => T): T | undefined {
  try {
    return withDatabase(path, SCHEMA, warn, work);
  } catch (error) {
    if (error instanceof DroverError) throw error;
    warn(`going on without the history in ${path}: ${errorMessage(error)}`);
    return undefined;
  }
}

export function recentRuns(history: History, repository: string, label: string): PastRun[] {
  if (!exists(history.path)) return [];
  const sql = `SELECT peakMb, ranMs, ending, exitCode, finishedAt FROM runs WHERE repository = ? AND label = ?
    AND ending NOT IN ('memo-hit', 'no-turn', 'not-found', 'not-executable') AND ${GOT_GOING}
    ORDER BY id DESC LIMIT ${RECENT.runs}`;
  const rows = bestEffort(history, (database) =>
    database.query<LoggedRun, [string, string]>(sql).all(repository, label),
  );
  return (rows ?? [])
    .filter(({ finishedAt }) => Date.now() - finishedAt < RECENT.ms)
    .map(({ peakMb, ranMs, ending, exitCode }) => ({
      peakMb,
      ranMs,
      finished: ending === "exited" && !isCutShort(exitCode),
    }));
}

export function recordRun(history: History, run: LoggedRun): void {
  bestEffort(history, (database) => {
    const insert = database.query(`INSERT INTO runs (${COLUMNS}) VALUES (${COLUMNS.replace(/\w+/g, "$$$&")})`);
    const id = Number(insert.run({ ...run }).lastInsertRowid);
    // In batches, so that most gates write once.
    if (id % 100 === 0) database.run("DELETE FROM runs WHERE id <= ?", [id - MOST_ROWS]);
  });
}

/** Newest first. */
export function listRuns(
  history: History,
  { label, sinceMs = 0, limit = -1 }: { label?: string; sinceMs?: number; limit?: number },
): { runs: LoggedRun[]; count: number; memoHits: number; savedMs: number } {
  const none = { count: 0, memoHits: 0, savedMs: 0 };
  if (!exists(history.path)) return { runs: [], ...none };
  const matching = "FROM runs WHERE finishedAt >= $sinceMs AND ($label IS NULL OR label = $label)";
  const filter = { sinceMs, label: label ?? null };
  return withDatabase(history.path, SCHEMA, history.warn, (database) => {
    const rows = database
      .query(`SELECT ${COLUMNS} ${matching} ORDER BY id DESC LIMIT $limit`)
      .all({ ...filter, limit }) as LoggedRun[];
    const totals = database
      .query(`SELECT count(*) AS count, total(memoHit) AS memoHits, total(savedMs) AS savedMs ${matching}`)
      .get(filter) as typeof none;
    return { runs: rows.map((row) => ({ ...row, memoHit: Boolean(row.memoHit) })), ...totals };
  });
}
