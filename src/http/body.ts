import type { IncomingMessage } from "node:http";
import { StrongroomError } from "../contract/errors.ts";

const utf8 = new TextDecoder("utf-8", { fatal: true });

/** The body as it arrives. Leaving early keeps the connection, so that the refusal still reaches the client. */
export async function* bodyOf(incoming: IncomingMessage, limit: number): AsyncGenerator<Buffer> {
  const tooLarge = (): StrongroomError =>
    new StrongroomError("too_large", `The body is over the limit of ${limit} bytes.`, { limit });
  if (Number(incoming.headers["content-length"]) > limit) throw tooLarge();
  let size = 0;
  try {
    for await (const chunk of incoming.iterator({ destroyOnReturn: false })) {
      size += chunk.length;
      if (size > limit) break;
      yield chunk;
    }
  } catch (cause) {
    if (cause instanceof StrongroomError) throw cause;
    throw new StrongroomError("invalid", "The body was cut off, and nothing was stored.", {}, { cause });
  }
  if (size > limit) throw tooLarge();
}

/** The whole body. `reserve` accounts for each piece before it is kept. */
export async function collect(
  body: AsyncIterable<Buffer>,
  reserve?: (bytes: number) => Promise<void> | undefined,
): Promise<Buffer> {
  const chunks: Buffer[] = [];
  for await (const chunk of body) {
    await reserve?.(chunk.length);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** The parser's own message quotes the input, so it is not passed on. */
export function parseJson(bytes: Uint8Array, what: string): unknown {
  try {
    return JSON.parse(utf8.decode(bytes));
  } catch {
    throw new StrongroomError("invalid", `${what}: must be JSON, in UTF-8.`, { field: what });
  }
}

export function refuseEncoding(incoming: IncomingMessage): void {
  if ((incoming.headers["content-encoding"] ?? "identity") === "identity") return;
  throw new StrongroomError("unsupported_media_type", "Content-Encoding: send the body as it is, without one.", {
    field: "Content-Encoding",
  });
}
