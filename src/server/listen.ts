import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { KIB } from "../contract/limits.ts";
import { createApp } from "../http/app.ts";
import type { Vault } from "../http/vault.ts";
import { misconfigured, type Settings } from "./settings.ts";

/** How long requests in progress get to finish at a stop. */
const GRACE_MS = 8000;

export interface Listener {
  url: string;
  close(): Promise<void>;
}

export async function listen(vault: Vault, { HOST, PORT }: Settings): Promise<Listener> {
  const handle = getRequestListener(createApp(vault).fetch as Parameters<typeof getRequestListener>[0]);
  // A healthy upload may take any time, so a request as a whole has no deadline.
  const options = { requestTimeout: 0, headersTimeout: 20_000, keepAliveTimeout: 75_000, maxHeaderSize: 128 * KIB };
  const server = createServer(options, (incoming, outgoing) => {
    if (!server.listening) outgoing.shouldKeepAlive = false;
    void handle(incoming, outgoing);
  });
  await once(server.listen(PORT, HOST), "listening").catch((error) => {
    throw misconfigured("PORT", `cannot listen on ${HOST}:${PORT} (${error.code})`);
  });

  const host = ["0.0.0.0", "::"].includes(HOST) ? "127.0.0.1" : HOST.includes(":") ? `[${HOST}]` : HOST;
  return {
    url: `http://${host}:${(server.address() as AddressInfo).port}`,
    async close() {
      const idle = setInterval(() => server.closeIdleConnections(), 20);
      const late = setTimeout(() => server.closeAllConnections(), GRACE_MS);
      await once(server.close(), "close");
      clearInterval(idle);
      clearTimeout(late);
    },
  };
}
