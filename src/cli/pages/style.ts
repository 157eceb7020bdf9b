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
