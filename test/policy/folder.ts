import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll } from "vitest";
import { PACKAGED_POLICY_DIR } from "../../src/policy/load.ts";

export type Edits = Record<string, (text: string) => string>;

const made: string[] = [];
afterAll(() => {
  for (const dir of made) rmSync(dir, { recursive: true, force: true });
});

/** A copy of the packaged policy, with some files edited or added. */
export function policyFolder(edits: Edits = {}): string {
  const dir = mkdtempSync(join(tmpdir(), "strongroom-policy-"));
  made.push(dir);
  cpSync(PACKAGED_POLICY_DIR, dir, { recursive: true });
  editPolicy(dir, edits);
  return dir;
}

export function editPolicy(dir: string, edits: Edits): void {
  for (const [name, edit] of Object.entries(edits)) {
    const path = join(dir, name);
    writeFileSync(path, edit(existsSync(path) ? readFileSync(path, "utf8") : ""));
  }
}

/** The changes that the manual shows, with its rules as printed. */
export const MANUAL_EXAMPLES: Edits = {
  "schema.cedarschema": (text) => text.replace('"admin"]', '"admin", "contractor"]'),
  "examples.cedar": () => {
    const manual = readFileSync(new URL("../../docs/policy.md", import.meta.url), "utf8");
    return [...manual.matchAll(/```cedar\n(.*?)```/gs)].map((block) => block[1]).join("\n");
  },
};
