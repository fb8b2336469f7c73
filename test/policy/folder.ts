import { cpSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { PACKAGED_POLICY_DIR } from "../../src/policy/load.ts";
import { scratchFolder } from "../support/scratch.ts";

export type Edits = Record<string, (text: string) => string>;

/** A copy of the packaged policy, with some files edited or added. */
export function policyFolder(edits: Edits = {}): string {
  const dir = scratchFolder();
  cpSync(PACKAGED_POLICY_DIR, dir, { recursive: true });
  for (const [name, edit] of Object.entries(edits)) {
    const path = join(dir, name);
    writeFileSync(path, edit(existsSync(path) ? readFileSync(path, "utf8") : ""));
  }
  return dir;
}

/** The changes that the manual shows, with its rules as printed. */
export const MANUAL_EXAMPLES: Edits = {
  "schema.cedarschema": (text) => text.replace('"admin"]', '"admin", "contractor"]'),
  "examples.cedar": () => {
    const manual = readFileSync(new URL("../../docs/policy.md", import.meta.url), "utf8");
    return [...manual.matchAll(/```cedar\n(.*?)```/gs)].map((block) => block[1]).join("\n");
  },
};
