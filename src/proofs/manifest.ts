import type { Manifest } from "../contract/manifests.ts";

/** RFC 8785: no white space, and members in the order of their names' UTF-16 code units. */
function canonicalJson(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(",")}]`;
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  const members = Object.entries(value)
    .filter(([, member]) => member !== undefined)
    .sort(([left], [right]) => (left < right ? -1 : 1))
    .map(([name, member]) => `${JSON.stringify(name)}:${canonicalJson(member)}`);
  return `{${members.join(",")}}`;
}

export async function hashManifest(manifest: Omit<Manifest, "hash">): Promise<string> {
  const bytes = new TextEncoder().encode(canonicalJson({ ...manifest, hash: undefined }));
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
  return `sha256:${Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("")}`;
}

/** Whether a manifest still matches its own hash. The `manifest.seal` event in the audit log holds that hash too. */
export async function verifyManifest(manifest: Manifest): Promise<boolean> {
  return (await hashManifest(manifest)) === manifest.hash;
}
