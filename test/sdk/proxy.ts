import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import { buffer } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { listenOnLoopback } from "../support/loopback.ts";

export interface Answer {
  status: number;
  headers?: Record<string, string>;
  body?: string | Buffer;
  /** Sends this many bytes of the body, and drops the connection. */
  cutAfter?: number;
}

export interface Seen {
  path: string;
  headers: IncomingHttpHeaders;
  body: Buffer;
  /** How many requests came before it. */
  index: number;
  forward(): Promise<Required<Omit<Answer, "cutAfter">> & { body: Buffer }>;
}

export type Fault = (request: Seen) => Answer | "reset" | undefined | Promise<Answer | "reset" | undefined>;

const HOP_HEADERS = ["connection", "content-length", "transfer-encoding"];

/** Stands between a client and the real vault for one test. What `fault` does not answer is passed on. */
export async function startProxy(target: string, fault?: Fault): Promise<{ url: string; seen: Seen[] }> {
  const seen: Seen[] = [];
  const server = createServer(async (incoming, outgoing) => {
    const body = await buffer(incoming).catch(() => undefined);
    if (!body) return;
    const { url: path = "", method, headers } = incoming;
    const request: Seen = {
      path,
      headers,
      body,
      index: seen.length,
      async forward() {
        const rest = Object.entries(headers).filter(([name]) => !HOP_HEADERS.includes(name)) as [string, string][];
        const response = await fetch(target + path, { method, headers: rest, body: body.length ? body : undefined });
        const answer = Buffer.from(await response.arrayBuffer());
        return { status: response.status, headers: Object.fromEntries(response.headers), body: answer };
      },
    };
    seen.push(request);
    respond(outgoing, (await fault?.(request)) ?? (await request.forward()));
  });
  onTestFinished(() => server.close().closeAllConnections());
  return { url: await listenOnLoopback(server), seen };
}

function respond(outgoing: ServerResponse, answer: Answer | "reset"): void {
  if (answer === "reset") {
    outgoing.destroy();
    return;
  }
  const body = Buffer.from(answer.body ?? "");
  outgoing.writeHead(answer.status, answer.headers);
  if (answer.cutAfter === undefined) outgoing.end(body);
  else outgoing.write(body.subarray(0, answer.cutAfter), () => setTimeout(() => outgoing.destroy(), 30));
}

export const never = (): Promise<never> => new Promise(() => {});
