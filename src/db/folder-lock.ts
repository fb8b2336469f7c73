import { open } from "node:fs/promises";
import { createRequire } from "node:module";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { StrongroomError } from "../contract/errors.ts";

export const LOCK_FILE = "strongroom.lock";
/** Long enough for a process that was just killed to finish dying. */
const PATIENCE_MS = 1000;

/** The kernel holds the lock and frees it when the process ends, however it ends. Returns the way to free it sooner. */
export async function lockFolder(folder: string): Promise<() => Promise<void>> {
  const { tryLock } = loadBinding();
  const file = await open(join(folder, LOCK_FILE), "a", 0o600);
  try {
    for (const deadline = performance.now() + PATIENCE_MS; !tryLock(file.fd); await sleep(50)) {
      if (performance.now() < deadline) continue;
      throw new StrongroomError(
        "misconfigured",
        `${folder} is in use: another Strongroom process holds its lock. Stop that one, or choose another ` +
          "STRONGROOM_DATA_DIR. To run several at once, use PostgreSQL and S3.",
        { reason_code: "folder_in_use" },
      );
    }
  } catch (error) {
    await file.close();
    throw error;
  }
  return () => file.close();
}

function loadBinding(): { tryLock(fd: number): boolean } {
  try {
    return createRequire(import.meta.url)("fs-native-extensions");
  } catch (cause) {
    const fault = "The embedded database cannot lock its folder on this platform. Set STRONGROOM_DATABASE_URL.";
    throw new StrongroomError("misconfigured", fault, {}, { cause });
  }
}
