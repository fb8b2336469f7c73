import http from "node:http";
import https from "node:https";
import { urlToHttpOptions } from "node:url";
import { S3Error } from "minio";
import { Pool } from "undici";

const SILENCE_MS = 8000;
/** Far above any object that the vault writes, so that a store cannot exhaust memory. */
const LARGEST_ANSWER = 1024 ** 3;

export interface Answer {
  status: number;
  body: Buffer;
}

type Headers = Record<string, string>;

/** Kept-alive connections to one store. A request fails once the store falls silent, and is drained at once. */
export interface Transport {
  /** For minio. */
  request(options: http.RequestOptions, onResponse: (response: http.IncomingMessage) => void): http.ClientRequest;
  /** Through node:http, which sends the chunks as they are, in one vectored write. */
  put(
    path: string,
    headers: Headers,
    chunks: readonly Buffer[],
    signal?: AbortSignal,
  ): Promise<Answer & { version: string }>;
  /** Through undici, which takes less CPU for each request. */
  get(path: string, headers: Headers): Promise<Answer>;
  close(): Promise<void>;
}

export function createTransport(base: URL): Transport {
  const { hostname, port } = urlToHttpOptions(base);
  const protocol = base.protocol === "https:" ? https : http;
  const agent = new protocol.Agent({ keepAlive: true, noDelay: true, timeout: SILENCE_MS });
  const pool = new Pool(base.origin, {
    connectTimeout: SILENCE_MS,
    headersTimeout: SILENCE_MS,
    bodyTimeout: SILENCE_MS,
    maxResponseSize: LARGEST_ANSWER,
  });

  const request: Transport["request"] = (options, onResponse) => {
    const sent = protocol.request({ ...options, agent }, onResponse);
    return sent.on("timeout", () => sent.destroy(new Error(`no answer for ${SILENCE_MS / 1000} s`)));
  };

  return {
    request,
    put: (path, headers, chunks, signal) =>
      new Promise((resolve, reject) => {
        const sent = request({ hostname, port, method: "PUT", path, headers, signal }, (response) => {
          const parts: Buffer[] = [];
          const version = String(response.headers["x-amz-version-id"] ?? "null");
          response.on("data", (part: Buffer) => parts.length < 8 && parts.push(part)).on("error", reject);
          response.on("end", () => resolve({ status: response.statusCode ?? 0, version, body: Buffer.concat(parts) }));
        });
        // Stays attached: a store that refuses early breaks the pipe after it has answered.
        sent.on("error", reject);
        for (const chunk of chunks) sent.write(chunk);
        sent.end();
      }),
    get: (path, headers) =>
      new Promise((resolve, reject) => {
        const parts: Buffer[] = [];
        let status = 0;
        pool.dispatch(
          { method: "GET", path, headers },
          {
            onRequestStart() {},
            onResponseStart(_controller, statusCode) {
              status = statusCode;
            },
            onResponseData: (_controller, part) => void parts.push(part),
            onResponseEnd: () => resolve({ status, body: (parts.length === 1 && parts[0]) || Buffer.concat(parts) }),
            onResponseError: (_controller, error) => reject(error),
          },
        );
      }),
    async close() {
      agent.destroy();
      await pool.destroy();
    },
  };
}

export function refusal({ status, body }: Answer): S3Error {
  const xml = body.toString("utf8", 0, 2048);
  const error = new S3Error(/<Message>([^<]*)/.exec(xml)?.[1] ?? `status ${status}`);
  const named = /<Code>(\w+)/.exec(xml)?.[1];
  const passing = status >= 500 || status === 408 || status === 429;
  if (status === 507) error.code = named ?? "InsufficientStorage";
  else if (passing) error.code = named?.includes("Quota") ? named : "ServiceUnavailable";
  else error.code = named ?? "Refused";
  return error;
}
