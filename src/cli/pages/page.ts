/** What every page shares. Each colour has a light and a dark value, and a tone's class sets `--tone` and `--wash`. */
export const STYLE = `
:root {
  color-scheme: light dark;
  --page: #ffffff; --panel: #f5f6f8; --line: #d6dae0; --text: #1c2128; --muted: #59626e; --link: #0b5cc4;
  --good: #15692f; --good-wash: #dcf5e3; --bad: #b3202b; --bad-wash: #fde4e4; --warn: #7d5200; --warn-wash: #fdf0c8;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #12161c; --panel: #1b212a; --line: #343c48; --text: #e4e9ef; --muted: #9ba6b4; --link: #79b4ff;
    --good: #6fd68c; --good-wash: #16301f; --bad: #ff8f8a; --bad-wash: #3d1b1e; --warn: #ecc158; --warn-wash: #382c0f;
  }
}
* { box-sizing: border-box; }
[hidden] { display: none !important; }
body { margin: 0; background: var(--page); color: var(--text); font: 15px/1.5 system-ui, sans-serif; }
main { max-width: 76rem; margin: 0 auto; padding: 1.5rem 1.25rem 4rem; overflow-wrap: break-word; }
h1 { font-size: 1.5rem; margin: 0 0 .5rem; }
h2 { font-size: 1.15rem; margin: 2rem 0 .5rem; padding-bottom: .25rem; border-bottom: 1px solid var(--line); }
h3 { font-size: 1rem; margin: 1.25rem 0 .4rem; }
p { margin: .4rem 0; }
a { color: var(--link); }
code, pre { font: 13px/1.45 ui-monospace, Menlo, Consolas, monospace; }
pre, .card { margin: .5rem 0; padding: .6rem .8rem; background: var(--panel); border: 1px solid var(--line); border-radius: 6px; }
pre { white-space: pre-wrap; overflow-wrap: anywhere; }
summary { cursor: pointer; }
input, select { font: inherit; color: inherit; background: var(--page); border: 1px solid var(--line); border-radius: 6px; padding: .3rem .6rem; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .3rem 1.25rem .3rem 0; text-align: left; vertical-align: top; border-bottom: 1px solid var(--line); }
th { color: var(--muted); font-size: 13px; font-weight: 600; }
.good { --tone: var(--good); --wash: var(--good-wash); }
.bad { --tone: var(--bad); --wash: var(--bad-wash); }
.warn { --tone: var(--warn); --wash: var(--warn-wash); }
.muted { --tone: var(--muted); --wash: var(--panel); }
.good, .bad, .warn, .muted { color: var(--tone); }
.badge { display: inline-block; padding: 0 .55em; border-radius: 1em; background: var(--wash); font-size: .87em; font-weight: 600; white-space: nowrap; }
.notice { margin: .6rem 0; padding: .5rem .8rem; border-left: 4px solid var(--tone); border-radius: 4px; background: var(--wash); color: var(--text); }
`;

/** Markup that is safe to put in a page. Only `html` makes one. */
class Markup {
  constructor(readonly source: string) {}
}

export type Html = Markup;

/** Text and numbers are escaped, lists are joined, and false, null and undefined leave nothing. */
export type Content = Html | string | number | false | null | undefined | readonly Content[];

const INVISIBLE = /[^\P{Cc}\t\n\r]|[\u202a-\u202e\u2066-\u2069]/gu;

function render(content: Content): string {
  if (content instanceof Markup) return content.source;
  // A control or direction code is shown as a mark, so that it can neither hide text nor reorder it.
  if (typeof content === "string") return Bun.escapeHTML(content.replace(INVISIBLE, "\ufffd"));
  if (typeof content === "number") return String(content);
  return content ? content.map(render).join("") : "";
}

/** A template whose values stay text, between tags and in quoted attributes. */
export function html(parts: TemplateStringsArray, ...values: Content[]): Html {
  let source = parts[0] as string;
  for (let index = 0; index < values.length; index++) source += render(values[index]) + parts[index + 1];
  return new Markup(source);
}

export type Tone = "good" | "bad" | "warn" | "muted";

export function badge(tone: Tone, label: Content): Html {
  return html`<span class="badge ${tone}">${label}</span>`;
}

/** The address of a file in the page's folder. No name in it can make it point anywhere else. */
export function fileAddress(relativePath: string): string {
  return `./${relativePath.toWellFormed().split("/").map(encodeURIComponent).join("/")}`;
}

export function dataTable(headings: readonly Content[], rows: readonly (readonly Content[])[]): Html {
  const head = headings.map((heading) => html`<th scope="col">${heading}</th>`);
  const body = rows.map((row) => html`<tr>${row.map((cell) => html`<td>${cell}</td>`)}</tr>\n`);
  return html`<div class="scroll"><table><thead><tr>${head}</tr></thead><tbody>${body}</tbody></table></div>`;
}

export interface Page {
  title: string;
  body: Content;
  /** CSS and JavaScript of drover's own. They go in as they are, so they must hold no one else's text. */
  style?: string;
  script?: string;
}

/** One self-contained file. Its policy lets the browser load nothing, and run no script but the page's own. */
export function renderPage({ title, body, style = "", script }: Page): string {
  const scripts = script ? `; script-src 'sha256-${Bun.CryptoHasher.hash("sha256", script, "base64")}'` : "";
  return html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'${scripts}">
<title>${title}</title>
<style>${new Markup(STYLE + style)}</style>
</head>
<body>
<main>
${body}
</main>
${script && new Markup(`<script>${script}</script>`)}
</body>
</html>
`.source;
}
