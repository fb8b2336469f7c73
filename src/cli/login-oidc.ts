import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { StrongroomError } from "../contract/errors.ts";
import type { Strongroom } from "../sdk/index.ts";
import type { Cli } from "./cli.ts";
import { askSecret, canAsk } from "./prompts.ts";
import { note } from "./terminal.ts";

const PATIENCE_MS = 5 * 60_000;

/** RFC 8252: the browser brings a one-time code to a loopback port, or the person pastes it. Returns the token. */
export async function signInByBrowser(cli: Cli, vault: Strongroom, tenant: string, isHere: boolean): Promise<string> {
  const code_verifier = randomBytes(32).toString("base64url");
  const code_challenge = createHash("sha256").update(code_verifier).digest("base64url");
  const addressFor = (port?: number): string => vault.auth.oidcUrl(tenant, { code_challenge, port });
  const exchange = async (code: string): Promise<string> =>
    (await vault.auth.exchange({ tenant, code, code_verifier })).token;

  if (!isHere || cli.io.env.SSH_CONNECTION) {
    note(cli, "Open this address in a browser, on any machine:", "", addressFor(), "");
    return exchange(await askSecret(cli, "The code that it shows", true));
  }

  const listener = createServer().listen(0, "127.0.0.1");
  await once(listener, "listening");
  const address = addressFor((listener.address() as AddressInfo).port);
  note(cli, "Sign in with your browser. If it does not open, go to:", "", address, "");
  if (canAsk(cli)) (await import("open")).default(address).catch(() => {});

  let timer: NodeJS.Timeout | undefined;
  return new Promise<string>((resolve, reject) => {
    const message = "No browser came back. Try again, or with --no-browser if it runs on another machine.";
    timer = setTimeout(() => reject(new StrongroomError("unauthenticated", message, { advice: [] })), PATIENCE_MS);
    listener.on("request", async (request, response) => {
      const code = new URLSearchParams(request.url?.split("?")[1]).get("code");
      if (!code) return response.writeHead(404).end();
      const token = exchange(code);
      const outcome = await token.then(
        () => "You are signed in. Close this tab, and go back to the terminal.",
        () => "The sign-in failed. The terminal says why.",
      );
      response.writeHead(200, { "content-type": "text/plain" }).end(`${outcome}\n`, () => resolve(token));
    });
  }).finally(() => {
    clearTimeout(timer);
    listener.close().closeAllConnections();
  });
}
