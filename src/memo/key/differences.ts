import type { BytePath } from "../../os/byte-paths.ts";
import { type Contents, KIND } from "../files/contents.ts";
import { HASH_WORDS } from "../files/survey.ts";

export interface Difference {
  name: BytePath;
  how: "added" | "removed" | "changed" | "changed its mode";
}

export function sameRow(a: Int32Array, rowA: number, b: Int32Array, rowB: number, width: number): boolean {
  for (let word = 0; word < width; word++) if (a[rowA * width + word] !== b[rowB * width + word]) return false;
  return true;
}

export function differences(before: Contents, after: Contents): Difference[] {
  const rows = new Map(before.names.map((name, row) => [name, row]));
  const found: Difference[] = [];
  for (const [row, name] of after.names.entries()) {
    const old = rows.get(name);
    rows.delete(name);
    if (old === undefined) found.push({ name, how: "added" });
    else if (!sameRow(before.hashes, old, after.hashes, row, HASH_WORDS)) found.push({ name, how: "changed" });
    else if (before.kinds[old] !== after.kinds[row]) {
      const isLink = before.kinds[old] === KIND.link || after.kinds[row] === KIND.link;
      found.push({ name, how: isLink ? "changed" : "changed its mode" });
    }
  }
  for (const name of rows.keys()) found.push({ name, how: "removed" });
  return found;
}
