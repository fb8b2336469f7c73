// These need Node. All else is in browser.ts, which runs wherever there is `fetch`.
export { type VerifiedBundle, verifyBundle } from "../proofs/bundle.ts";
export { type Checkpoint, openCheckpoint, verifyExtends } from "../proofs/checkpoint.ts";
export { type LogEvidence, verifyLog } from "../proofs/log.ts";
export * from "./browser.ts";
export { fileBlob } from "./file-blob.ts";
