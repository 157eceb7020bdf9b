/** Shares, from 0 to 1. */
export interface Interval {
  low: number;
  high: number;
}

const Z_95 = 1.959963984540054;

/** Wilson's 95% score interval for a rate. Unlike the normal one, it keeps a width at 0 of n and at n of n. */
export function wilsonInterval(hits: number, trials: number): Interval {
  if (trials === 0) return { low: 0, high: 1 };
  const centre = hits + Z_95 ** 2 / 2;
  const spread = Z_95 * Math.sqrt((hits * (trials - hits)) / trials + Z_95 ** 2 / 4);
  const scale = trials + Z_95 ** 2;
  return { low: hits === 0 ? 0 : (centre - spread) / scale, high: hits === trials ? 1 : (centre + spread) / scale };
}

/** Whole percents, with a decimal near the ends, so that a rare thing never reads as 0% or a likely one as 100%. */
function percent(share: number): string {
  const value = 100 * share;
  if (share === 0 || share === 1 || (value >= 1 && value <= 99)) return value.toFixed(0);
  return Math.min(Math.max(value, 0.1), 99.9).toFixed(1);
}

export function formatPercent(share: number): string {
  return `${percent(share)}%`;
}

/** Such as `23–88%`. */
export function formatInterval({ low, high }: Interval): string {
  return `${percent(low)}–${percent(high)}%`;
}
