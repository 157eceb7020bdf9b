import { STYLE } from "./style.ts";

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
