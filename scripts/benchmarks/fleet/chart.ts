export interface Bar {
  name: string;
  seconds: number;
  wrong: number;
  isOwn: boolean;
}

const [WIDTH, NAMES, LONGEST_BAR, ROW, TOP] = [720, 180, 360, 28, 44];

/** One bar for each contender's wall time, as an SVG that reads on a light or a dark page. */
export function drawChart(bars: Bar[]): string {
  const slowest = Math.max(...bars.map(({ seconds }) => seconds));
  const height = TOP + ROW * bars.length + 12;
  const rows = bars
    .toSorted((a, b) => b.seconds - a.seconds)
    .map(({ name, seconds, wrong, isOwn }, index) => {
      const [y, length] = [TOP + ROW * index, Math.round((LONGEST_BAR * seconds) / slowest)];
      const faults =
        wrong > 0 ? `<tspan fill="#b42318">, ${wrong} wrong ${wrong === 1 ? "verdict" : "verdicts"}</tspan>` : "";
      return `<g${isOwn ? ' font-weight="bold"' : ""}>
<text x="${NAMES - 8}" y="${y + 15}" text-anchor="end">${Bun.escapeHTML(name)}</text>
<rect x="${NAMES}" y="${y}" width="${length}" height="20" rx="2" fill="${isOwn ? "#1a7f37" : "#afb8c1"}"/>
<text x="${NAMES + length + 6}" y="${y + 15}">${Math.round(seconds)} s${faults}</text></g>`;
    });
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" font-family="sans-serif" font-size="14" fill="#1f2328">
<rect width="${WIDTH}" height="${height}" rx="6" fill="#fff"/>
<text x="12" y="26" font-weight="bold">Four agents edit a TypeScript workspace and run its checks: time until all are done</text>
${rows.join("\n")}
</svg>
`;
}
