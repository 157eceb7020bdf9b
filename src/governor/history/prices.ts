const MARGIN = 1.2;
const LEAST_PRICE_MB = 32;

export interface PastRun {
  peakMb: number;
  ranMs: number;
  /** It came to its own end, so its peak and its time are the whole job's. */
  finished: boolean;
}

/** The price and the duration to expect, from a label's recent runs. */
export function learn(runs: readonly PastRun[], defaultPriceMb: number): { priceMb: number; expectedMs?: number } {
  const seenMb = Math.ceil(Math.max(0, ...runs.map(({ peakMb }) => peakMb)) * MARGIN);
  const times = runs.filter(({ finished }) => finished).map(({ ranMs }) => ranMs);
  // A run that was cut short only shows what the job needs at least.
  if (times.length === 0) return { priceMb: Math.max(seenMb, defaultPriceMb) };
  return { priceMb: Math.max(seenMb, LEAST_PRICE_MB), expectedMs: times.sort((a, b) => a - b)[times.length >> 1] };
}
