import type { Database } from "bun:sqlite";
import { withDatabase } from "../../os/database.ts";
import { type Governor, privateFolder } from "../governor.ts";
import type { Waiter } from "./schedule.ts";

export interface QueueRow {
  waiter: Waiter;
  /** What it was last told to watch. Whoever finds that out of date rings its bell. */
  watching: string;
  /** Seen stopped: it keeps its place but holds up nobody, until it runs again. */
  paused: boolean;
}

const SCHEMA = {
  steps: [
    "CREATE TABLE waiters (id TEXT PRIMARY KEY, waiter TEXT NOT NULL, watching TEXT NOT NULL, paused INTEGER NOT NULL) WITHOUT ROWID",
  ],
};

class QueueStore {
  constructor(private readonly database: Database) {}

  entries(): QueueRow[] {
    return this.database
      .query<{ waiter: string; watching: string; paused: number }, []>("SELECT waiter, watching, paused FROM waiters")
      .all()
      .map(({ waiter, watching, paused }) => ({ waiter: JSON.parse(waiter), watching, paused: paused === 1 }));
  }

  /** One transaction. */
  change(saved: readonly QueueRow[], removed: readonly string[]): void {
    if (saved.length + removed.length === 0) return;
    this.database.transaction(() => {
      for (const id of removed) this.database.run("DELETE FROM waiters WHERE id = ?", [id]);
      for (const { waiter, watching, paused } of saved) {
        const row = [waiter.id, JSON.stringify(waiter), watching, Number(paused)];
        this.database.run("INSERT OR REPLACE INTO waiters VALUES (?, ?, ?, ?)", row);
      }
    })();
  }
}

/** Call inside the mutex. */
export function withQueueStore<T>(governor: Governor, work: (store: QueueStore) => T): T {
  const path = `${privateFolder(governor)}/queue.sqlite`;
  return withDatabase(path, SCHEMA, governor.warn, (database) => work(new QueueStore(database)));
}
