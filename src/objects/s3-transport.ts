import http from "node:http";
import https from "node:https";
import { S3Error } from "minio";

const SILENCE_MS = 8000;
/** Far above any object that the vault writes: a wrong length from the store cannot exhaust memory. */
const LARGEST_ANSWER = 1024 ** 3;

export interface Answer {
  status: number;
  headers: http.IncomingHttpHeaders;
  body: Buffer;
}

/** Kept-alive connections to one store, on which a request fails once the store falls silent. */
export interface Transport {
  agent: http.Agent;
  request(options: http.RequestOptions, onResponse: (response: http.IncomingMessage) => void): http.ClientRequest;
  /** Sends the chunks as they are, in one vectored write, and drains the answer at once. */
  exchange(options: http.RequestOptions, chunks?: readonly Buffer[]): Promise<Answer>;
}

export function createTransport(secure: boolean): Transport {
  const protocol = secure ? https : http;
  const agent = new protocol.Agent({ keepAlive: true, noDelay: true, timeout: SILENCE_MS });

  const request: Transport["request"] = (options, onResponse) => {
    options.agent = agent;
    const sent = protocol.request(options, onResponse);
    return sent.on("timeout", () => sent.destroy(new Error(`no answer for ${SILENCE_MS / 1000} s`)));
  };

  const exchange: Transport["exchange"] = (options, chunks = []) =>
    new Promise((resolve, reject) => {
      const sent = request(options, (response) => {
        const parts: Buffer[] = [];
        let size = 0;
        response.on("data", (part: Buffer) => {
          parts.push(part);
          size += part.length;
          if (size > LARGEST_ANSWER) sent.destroy(new Error("its answer is too long"));
        });
        response.on("error", reject).on("end", () => {
          const [first] = parts;
          const body = first?.length === size ? first : Buffer.concat(parts, size);
          resolve({ status: response.statusCode ?? 0, headers: response.headers, body });
        });
      });
      // Stays attached: a store that refuses early breaks the pipe after it has answered.
      sent.on("error", reject);
      for (const chunk of chunks) sent.write(chunk);
      sent.end();
    });

  return { agent, request, exchange };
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
