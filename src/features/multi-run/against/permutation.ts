import { seededRandom, shuffle } from "../../../os/random.ts";

// The statistics of `--against`. A "pattern" lists the runs that had one finding: the user's runs are numbered from 0
// and the base's from `runs`. If the two sides do not differ, any half of all runs could as well have been the user's.

const LEVEL = 0.05;

/** How many splits times patterns to try. Every split is tried while that fits, and else a seeded sample. */
const EFFORT = 2e7;
const DRAWS = { least: 4999, most: 19_999 };

function countBits(word: number): number {
  const pairs = word - ((word >>> 1) & 0x55555555);
  const nibbles = (pairs & 0x33333333) + ((pairs >>> 2) & 0x33333333);
  return Math.imul((nibbles + (nibbles >>> 4)) & 0x0f0f0f0f, 0x01010101) >>> 24;
}

function setBits(words: Int32Array, offset: number, members: Iterable<number>): void {
  for (const member of members) (words[offset + (member >>> 5)] as number) |= 1 << (member & 31);
}

/** The logarithms of 0! to `last`!. */
function logFactorials(last: number): (of: number) => number {
  const table = new Float64Array(last + 1);
  for (let number = 2; number <= last; number++) table[number] = (table[number - 1] as number) + Math.log(number);
  return (of) => table[of] as number;
}

/** Findings that came in the very same runs act as one, and one that came in all runs or none cannot differ. */
function distinct(patterns: readonly (readonly number[])[], runs: number): (readonly number[])[] {
  const varying = patterns.filter(({ length }) => length > 0 && length < 2 * runs);
  return [...new Map(varying.map((pattern) => [pattern.join(), pattern])).values()];
}

/** Calls `use` with every way to pick half of the runs, as bits. They must fit one word. */
function everySplit(runs: number, use: (half: Int32Array) => void): void {
  const half = new Int32Array(1);
  for (let bits = 2 ** runs - 1; bits < 4 ** runs; ) {
    half[0] = bits;
    use(half);
    const lowest = bits & -bits;
    const carried = bits + lowest;
    bits = carried | (((bits ^ carried) / lowest) >>> 2);
  }
}

/** The real split, and then random ones: with the real one among them, the test keeps its level for any count. */
function sampledSplits(runs: number, draws: number, use: (half: Int32Array) => void): void {
  const order = Int32Array.from({ length: 2 * runs }, (_, index) => index);
  const half = new Int32Array(Math.ceil(runs / 16));
  const random = seededRandom(1);
  for (let draw = 0; draw <= draws; draw++) {
    setBits(half.fill(0), 0, order.subarray(0, runs));
    use(half);
    shuffle(order, random);
  }
}

/**
 * The least lead, in runs, by which a finding differs between the sides: chance gives the largest lead among all the
 * findings that size no more often than LEVEL. Past `runs` if no lead is enough.
 */
export function leastLead(patterns: readonly (readonly number[])[], runs: number): number {
  const all = distinct(patterns, runs);
  const width = Math.ceil(runs / 16);
  const words = new Int32Array(all.length * width);
  for (const [index, pattern] of all.entries()) setBits(words, index * width, pattern);
  const sizes = Int32Array.from(all, ({ length }) => length);
  const splitsWithLead = new Array<number>(runs + 1).fill(0);
  const tally = (half: Int32Array): void => {
    let largest = 0;
    for (let index = 0, at = 0; index < sizes.length; index++) {
      let inHalf = 0;
      for (let word = 0; word < width; word++) inHalf += countBits((words[at++] as number) & (half[word] as number));
      largest = Math.max(largest, 2 * inHalf - (sizes[index] as number));
    }
    (splitsWithLead[largest] as number)++;
  };
  const log = logFactorials(2 * runs);
  const affordable = Math.max(DRAWS.least, Math.floor(EFFORT / Math.max(words.length, 1)));
  if (runs <= 10 && Math.exp(log(2 * runs) - 2 * log(runs)) <= affordable) everySplit(runs, tally);
  else sampledSplits(runs, Math.min(affordable, DRAWS.most), tally);
  const allowed = LEVEL * splitsWithLead.reduce((sum, count) => sum + count);
  let lead = runs + 1;
  for (let splits = 0; lead > 1; lead--) {
    splits += splitsWithLead[lead - 1] as number;
    if (splits > allowed) break;
  }
  return lead;
}

/**
 * Gives a function from a lead to about how many runs would make it enough, if every rate stays as it was seen, or to
 * null if `mostRuns` would not. It adds up each finding's own chance of such a lead, which errs towards more runs.
 */
export function runsToSettle(
  patterns: readonly (readonly number[])[],
  runs: number,
  mostRuns: number,
): (lead: number) => number | null {
  const bySize = Map.groupBy(distinct(patterns, runs), ({ length }) => length);
  const log = logFactorials(2 * mostRuns);
  const logChoose = (from: number, picked: number): number => log(from) - log(picked) - log(from - picked);
  const chance = (more: number, lead: number): number => {
    let sum = 0;
    for (const [size, { length: findings }] of bySize) {
      const sightings = Math.round((size * more) / runs);
      for (let own = Math.ceil((sightings + lead) / 2); own <= Math.min(sightings, more); own++) {
        const ways = logChoose(more, own) + logChoose(more, sightings - own);
        sum += findings * Math.exp(ways - logChoose(2 * more, sightings));
      }
    }
    return sum;
  };
  const search = (lead: number): number | null => {
    for (let more = runs; lead > 0 && more < mostRuns; ) {
      more = Math.min(Math.ceil(more * 1.05), mostRuns);
      if (chance(more, Math.floor((lead * more) / runs)) <= LEVEL + 1e-9) return more;
    }
    return null;
  };
  const known = new Map<number, number | null>();
  return (lead) => {
    if (!known.has(lead)) known.set(lead, search(lead));
    return known.get(lead) ?? null;
  };
}
