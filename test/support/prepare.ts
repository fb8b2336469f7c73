import { execFileSync } from "node:child_process";
import { chmodSync, cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { openEmbedded } from "../../src/db/embedded.ts";
import { migrate } from "../../src/db/migrate.ts";
import { scratchFolder } from "./scratch.ts";

/** Builds the command and the console, and makes embedded databases to copy, since making one takes seconds. */
export default async function prepare() {
  execFileSync("node_modules/.bin/tsc", ["--noCheck"], { stdio: "inherit" });
  const env = { ...process.env, NODE_ENV: "production" };
  execFileSync("node_modules/.bin/vite", ["build", "src/console"], { stdio: "inherit", env });
  const { dependencies } = JSON.parse(readFileSync("package.json", "utf8"));
  const template = join(process.cwd(), `node_modules/.cache/pglite-${dependencies["@electric-sql/pglite"]}`);
  if (!existsSync(template)) {
    mkdirSync("node_modules/.cache", { recursive: true });
    const draft = mkdtempSync(template);
    await (await openEmbedded(draft)).close();
    renameSync(draft, template);
  }
  const scratch = scratchFolder("run");
  // Servers that refuse to run as root must reach their own folders in it.
  chmodSync(scratch, 0o711);
  const migrated = join(scratch, "migrated");
  cpSync(template, migrated, { recursive: true });
  const database = await openEmbedded(migrated);
  await migrate(database.db).finally(database.close);
  Object.assign(process.env, { TEST_DB_TEMPLATE: template, TEST_DB_MIGRATED: migrated, TEST_SCRATCH: scratch });
  return () => rmSync(scratch, { recursive: true, force: true });
}
