export const JUDGE_STYLE = `
main { max-width: 96rem; }
.abreast { display: grid; gap: .75rem; grid-template-columns: repeat(auto-fit, minmax(min(100%, 26rem), 1fr)); align-items: start; }
.abreast > * { min-width: 0; margin: 0; }
.card h3 { margin: 0 0 .3rem; }
.card.won { border-color: var(--good); box-shadow: 0 0 0 1px var(--good); }
.card pre { background: var(--page); max-height: 34rem; overflow: auto; }
pre.diff { padding: .4rem 0; }
pre.diff span { display: block; padding: 0 .6rem 0 calc(.6rem + 1ch); text-indent: -1ch; min-height: 1.45em; }
pre.diff .good, pre.diff .bad { background: var(--wash); }
pre.diff .file { font-weight: 700; background: var(--panel); }
.reason { white-space: pre-wrap; overflow-wrap: anywhere; max-height: 12rem; min-width: 16rem; overflow: auto; }
.pair { margin: .75rem 0; }
.pair th, .pair td:not(:last-child) { white-space: nowrap; }
.pair td:last-child { width: 100%; }
.pair tr:last-child td { border-bottom: 0; }
`;
