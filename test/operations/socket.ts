import { once } from "node:events";
import { connect } from "node:net";

/** A connection on which a test sends HTTP byte by byte. `answer` resolves to all that came, once it is closed. */
export async function openSocket(url: string) {
  const socket = connect(Number(new URL(url).port), "127.0.0.1");
  await once(socket, "connect");
  const chunks: Buffer[] = [];
  socket.on("data", (chunk) => chunks.push(chunk)).on("error", () => {});
  const answer = new Promise<string>((resolve) => socket.on("close", () => resolve(`${Buffer.concat(chunks)}`)));
  return { socket, answer };
}

export function head(line: string, headers: Record<string, string | number> = {}) {
  const lines = Object.entries({ host: "vault", connection: "close", ...headers }).map((pair) => pair.join(": "));
  return `${line} HTTP/1.1\r\n${lines.join("\r\n")}\r\n\r\n`;
}
