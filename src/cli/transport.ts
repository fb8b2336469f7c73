import { type IncomingMessage, request as overHttp } from "node:http";
import { Readable } from "node:stream";

const CHUNKS_AHEAD = 16;

/**
 * The part of `fetch` that the SDK uses, over `node:http`. The built-in one compiles its parser in every process, and
 * takes half as much processor time again for a download. Failures have the shape of its own, and no redirect is followed.
 */
export async function nodeFetch(
  url: string | URL | Request,
  { method, headers, body, signal }: RequestInit = {},
): Promise<Response> {
  const send = String(url).startsWith("https:") ? (await import("node:https")).request : overHttp;
  return new Promise((resolve, reject) => {
    const request = send(String(url), {
      method,
      headers: Object.fromEntries(new Headers(headers)),
      signal: signal ?? undefined,
    });
    let answered = false;
    request.on("error", (cause) => reject(failed(cause)));
    request.on("response", (answer) => {
      answered = true;
      try {
        resolve(toResponse(answer));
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

function toResponse(answer: IncomingMessage): Response {
  const { statusCode: status = 0, headersDistinct } = answer;
  if (status >= 300 && status < 400) throw new Error("unexpected redirect");
  const headers = Object.entries(headersDistinct).map(([name, values]): [string, string] => [name, String(values)]);
  if (status !== 204) return new Response(bodyOf(answer), { status, headers });
  answer.resume();
  return new Response(null, { status, headers });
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
