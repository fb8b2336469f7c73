import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import { findProgram, run } from "../support/daemon.ts";
import { scratchFolder, type TestVault } from "../support/vault.ts";

/**
 * Backs up the database alone, as its own tools would: `pg_dump`, or a copy of the embedded folder.
 * Returns the function that puts that copy back. An embedded vault must be stopped for that.
 */
export async function snapshot(vault: TestVault): Promise<() => Promise<void>> {
  const copy = join(scratchFolder(), "copy");
  const url = vault.env.STRONGROOM_DATABASE_URL;
  if (!url) {
    const folder = join(vault.env.STRONGROOM_DATA_DIR!, "db");
    // PGlite runs on this thread, so a synchronous copy sees it at one instant.
    cpSync(folder, copy, { recursive: true });
    return async () => {
      rmSync(folder, { recursive: true });
      cpSync(copy, folder, { recursive: true });
    };
  }
  await run(await findProgram("core", "pg_dump"), ["--format=custom", "--file", copy, url]);
  return async () => {
    await run(await findProgram("core", "pg_restore"), ["--clean", "--single-transaction", "--dbname", url, copy]);
  };
}
