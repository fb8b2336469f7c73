import type { Versions } from "../contract/manifests.ts";

export interface VersionDifference {
  /** Such as `model`, or `tools.search`. */
  name: string;
  left: string | null;
  right: string | null;
}

/** The versions in which two runs differ, by name. Null stands for one that a run does not have. */
export function compareManifests(left: { versions?: Versions }, right: { versions?: Versions }): VersionDifference[] {
  const [ours, theirs] = [flatten(left.versions), flatten(right.versions)];
  return [...new Set([...ours.keys(), ...theirs.keys()])]
    .sort()
    .map((name) => ({ name, left: ours.get(name) ?? null, right: theirs.get(name) ?? null }))
    .filter((versions) => versions.left !== versions.right);
}

function flatten({ tools = {}, ...rest }: Versions = {}): Map<string, string> {
  const named = Object.entries(tools).map(([name, version]) => [`tools.${name}`, version] as const);
  return new Map([...Object.entries(rest), ...named]);
}
