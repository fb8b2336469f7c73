import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const folders: string[] = [];
process.on("exit", () => {
  for (const folder of folders) rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
});

/** A folder that is removed when the process ends. A test worker may be killed, so its folders lie in the run's own. */
export function scratchFolder(name = "test"): string {
  const folder = mkdtempSync(join(process.env.TEST_SCRATCH ?? tmpdir(), `strongroom-${name}-`));
  folders.push(folder);
  return folder;
}
