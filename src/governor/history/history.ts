import type { Database } from "bun:sqlite";
import { withDatabase } from "../../os/database.ts";
import { DroverError, errorMessage } from "../../os/errors.ts";
import { exists } from "../../os/small-files.ts";
import type { PastRun } from "./prices.ts";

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
  const sql = `SELECT peakMb, ranMs, ending, finishedAt FROM runs WHERE repository = ? AND label = ?
    AND ending NOT IN ('memo-hit', 'no-turn', 'not-found', 'not-executable') ORDER BY id DESC LIMIT ${RECENT.runs}`;
  const rows = bestEffort(history, (database) =>
    database.query<LoggedRun, [string, string]>(sql).all(repository, label),
  );
  return (rows ?? [])
    .filter(({ finishedAt }) => Date.now() - finishedAt < RECENT.ms)
    .map(({ peakMb, ranMs, ending }) => ({ peakMb, ranMs, finished: ending === "exited" }));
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
