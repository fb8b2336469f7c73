import { z } from "zod";

const HeaderName = z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/, "must be the name of an HTTP header");
const HeaderValue = z.string().regex(/^[\t\x20-\x7e]*$/, "must be printable ASCII on one line");

const BaseUrl = z
  .url({ protocol: /^https?$/, abort: true, error: "must be an http or https URL, such as http://127.0.0.1:4318" })
  .refine((url) => !new URL(url).username && !new URL(url).password, "must hold no credentials: put them in headers")
  .refine((url) => !/\/v1\/(traces|logs)\/?$/.test(new URL(url).pathname), "must leave out /v1/traces and /v1/logs");

/** A tenant's tracing backend. Without `forward_to`, telemetry is only stored. */
export const OtlpConfig = z.strictObject({
  forward_to: BaseUrl.optional(),
  headers: z.record(HeaderName, HeaderValue).optional(),
  /** The signals that the backend takes; the others are only stored. Both, unless told. */
  signals: z.array(z.enum(["traces", "logs"])).optional(),
  compression: z.enum(["none", "gzip"]).optional(),
  max_request_bytes: z.int().min(16_384).optional(),
});
export type OtlpConfig = z.infer<typeof OtlpConfig>;
