import { type Html, html } from "../../../cli/pages/page.ts";

function toneOf(line: string, inHunk: boolean): string | undefined {
  if (line.startsWith("diff --git ")) return "file";
  if (line.startsWith("@@")) return "muted";
  if (inHunk) return line.startsWith("+") ? "good" : line.startsWith("-") ? "bad" : "";
  return /^(index|---|\+\+\+) /.test(line) ? undefined : "muted";
}

/** A git diff with its added and removed lines coloured, and without the header lines that only git needs. */
export function diffView(diff: string): Html {
  let inHunk = false;
  const lines = diff
    .replace(/\n$/, "")
    .split(/\r?\n/)
    .map((line) => {
      inHunk = line.startsWith("@@") || (inHunk && !line.startsWith("diff --git "));
      const tone = toneOf(line, inHunk);
      const text = tone === "file" ? line.replace(/^diff --git a\/(.*) b\/\1$/, "$1") : line;
      return tone !== undefined && html`<span class="${tone}">${text}</span>`;
    });
  return html`<pre class="diff" tabindex="0">${lines}</pre>`;
}
