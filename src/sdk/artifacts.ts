import type { z } from "zod";
import type { Artifact, ArtifactQuery } from "../contract/artifacts.ts";
import { type Download, openContent, type ReadOptions } from "./download.ts";
import type { CallOptions, Http, Listing } from "./http.ts";

/** An id, an `artifact://` URI, or anything with an `artifact_id`, such as a reference. */
export type ArtifactName = string | { artifact_id: string };

export interface Artifacts {
  /** Metadata, which needs no grant. */
  get(artifact: ArtifactName, options?: CallOptions): Promise<Artifact>;
  list(query: z.input<typeof ArtifactQuery>, options?: CallOptions): Listing<Artifact>;
  /** The content, under a grant. Each opening is audited. */
  open(artifact: ArtifactName, options?: ReadOptions): Promise<Download>;
}

export function artifactIdOf(artifact: ArtifactName): string {
  return typeof artifact === "string" ? artifact.replace(/^artifact:\/\/[^/]+\//, "") : artifact?.artifact_id;
}

export function artifacts(http: Http): Artifacts {
  return {
    get: (artifact, options) => http.get(["artifacts", artifactIdOf(artifact)], undefined, options),
    list: (query, options) => http.list(["artifacts"], query, options),
    open: (artifact, options) => openContent(http, ["artifacts", artifactIdOf(artifact), "content"], options),
  };
}
