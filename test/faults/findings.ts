export const CHECKS = [
  "none lost",
  "none wrong",
  "none stored twice",
  "none back from erasure",
  "every erasure completes",
  "erased bytes are gone",
  "no read without a grant",
  "no read without its event",
  "no write without its event",
  "the log verifies and only grew",
  "check is clean",
  "no replica died unless killed",
  "every failure is one to retry",
  "memory is flat",
] as const;

export type Check = (typeof CHECKS)[number];
export type Findings = ReturnType<typeof createFindings>;

const MOST_SHOWN = 3;

/** Counts how often each check was made and broken. A broken one ends nothing, so that one run shows them all. */
export function createFindings() {
  const tallies = new Map(CHECKS.map((check) => [check, { made: 0, broken: 0 }]));
  return {
    expect(check: Check, holds: boolean, detail: string) {
      const tally = tallies.get(check)!;
      tally.made++;
      if (!holds && tally.broken++ < MOST_SHOWN) console.error(`BROKEN ${check}: ${detail}`);
      return holds;
    },
    /** Prints the tallies. A check that was never made has not passed. */
    passed(checks: readonly Check[]) {
      console.table(Object.fromEntries(checks.map((check) => [check, tallies.get(check)])));
      return checks.map((check) => tallies.get(check)!).every(({ made, broken }) => made > 0 && broken === 0);
    },
  };
}
