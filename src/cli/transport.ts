import { type IncomingMessage, request as overHttp } from "node:http";
import { Readable } from "node:stream";
import type { Fetched } from "../sdk/settings.ts";

const CHUNKS_AHEAD = 16;

/**
 * The part of `fetch` that the SDK uses, over `node:http`. The built-in one compiles its parser in every process, and
 * takes half as much processor time again for a download. Failures have the shape of its own, and no redirect is followed.
 */
export async function nodeFetch(url: string, { method, headers, body, signal }: RequestInit): Promise<Fetched> {
  const send = url.startsWith("https:") ? (await import("node:https")).request : overHttp;
  return new Promise((resolve, reject) => {
    const request = send(url, {
      method,
      headers: headers as Record<string, string>,
      signal: signal ?? undefined,
    });
    let answered = false;
    request.on("error", (cause) => reject(failed(cause)));
    request.on("response", (answer) => {
      answered = true;
      try {
        resolve(toFetched(answer));
      } catch (cause) {
        request.destroy(cause as Error);
      }
    });
    if (!(body instanceof ReadableStream)) return void request.end(body ?? undefined);
    // A refusal may come before the upload ends. The upload then stops, but the refusal must still be read.
    Readable.fromWeb(body)
      .on("error", (cause) => answered || request.destroy(cause))
      .pipe(request);
  });
}

/** The first use of `Response` or `Headers` would load all of the built-in `fetch`. */
function toFetched(answer: IncomingMessage): Fetched {
  const { statusCode: status = 0, headersDistinct } = answer;
  if (status >= 300 && status < 400) throw new Error("unexpected redirect");
  const get = (name: string): string | null => headersDistinct[name]?.join(", ") ?? null;
  return { status, headers: { get, has: (name) => get(name) !== null }, body: bodyOf(answer) };
}

/** `Readable.toWeb` would copy every chunk. */
function bodyOf(answer: IncomingMessage): ReadableStream<Uint8Array> {
  return new ReadableStream(
    {
      start(body) {
        answer.on("error", (cause) => body.error(failed(cause)));
        answer.on("end", () => body.close());
        answer.on("data", (chunk) => {
          body.enqueue(chunk);
          if ((body.desiredSize ?? 0) <= 0) answer.pause();
        });
      },
      pull: () => void answer.resume(),
      cancel: () => void answer.removeAllListeners("data").removeAllListeners("end").destroy(),
    },
    { highWaterMark: CHUNKS_AHEAD },
  );
}

function failed(cause: unknown): TypeError {
  return new TypeError("fetch failed", { cause });
}
