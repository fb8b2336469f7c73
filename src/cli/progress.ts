import type { Cli } from "./cli.ts";
import { inert, showBytes } from "./format.ts";
import { isScreen } from "./terminal.ts";

export interface Step {
  label: string;
  done: number;
  /** Without it, only the count is shown. */
  total?: number;
  unit?: "bytes";
}

/** Quick work shows no bar at all. */
const FIRST_DRAWN_AFTER_MS = 300;
const BAR_WIDTH = 24;

/** Draws a bar on standard error while `work` runs, if that is a terminal, and clears it afterwards. */
export async function withProgress<Result>(
  cli: Cli,
  work: (advance: (step: Step) => void) => Promise<Result>,
): Promise<Result> {
  if (!isScreen(cli, cli.io.stderr)) return work(() => {});
  const { default: library } = await import("cli-progress");
  let step: Step = { label: "Working", done: 0 };
  const started = performance.now();
  const bar = new library.SingleBar(
    {
      stream: cli.io.stderr,
      clearOnComplete: true,
      // Otherwise it turns the terminal's wrapping off, and Ctrl-C would leave it so.
      linewrap: true,
      barsize: BAR_WIDTH,
      format(options) {
        const { label, done, total, unit } = step;
        const amount = (count: number): string => (unit ? showBytes(count) : count.toLocaleString("en"));
        const drawn = total
          ? `${library.Format.BarFormat(Math.min(done / total, 1), options)} ${amount(done)} of ${amount(total)}`
          : done > 0 && amount(done);
        const speed = unit && `${showBytes((1000 * done) / (performance.now() - started))}/s`;
        return [inert(label), drawn, speed]
          .filter(Boolean)
          .join("  ")
          .slice(0, (cli.io.stderr.columns || 80) - 1);
      },
    },
    library.Presets.shades_classic,
  );
  const timer = setTimeout(() => bar.start(1, 0), FIRST_DRAWN_AFTER_MS);
  try {
    return await work((next) => {
      step = next;
    });
  } finally {
    clearTimeout(timer);
    bar.stop();
  }
}

/** For the SDK's `onProgress`. */
export function transferring(
  label: string,
  advance: (step: Step) => void,
): (progress: { bytes: number; total?: number }) => void {
  return ({ bytes, total }) => advance({ label, done: bytes, total, unit: "bytes" });
}
