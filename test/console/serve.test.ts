import { gunzipSync } from "node:zlib";
import { OpenAPIHono } from "@hono/zod-openapi";
import { expect, test } from "vitest";
import type { Env } from "../../src/http/api.ts";
import { consoleRoutes } from "../../src/http/console.ts";

const app = new OpenAPIHono<Env>();
consoleRoutes(app);

test("the page admits nothing inline or from elsewhere, and all that it names is served", async () => {
  const page = await app.request("/");
  expect(page.headers.get("cache-control")).toBe("no-store");
  const policy = page.headers.get("content-security-policy")!;
  expect(policy).toMatch(/^default-src 'none'.*frame-ancestors 'none'.*require-trusted-types-for 'script'/);
  expect(policy).not.toMatch(/unsafe|\*|https?:|data:|blob:/);

  const html = await page.text();
  expect(html).not.toMatch(/<style|style=|<script(?![^>]* src=)/);
  const types = [];
  for (const [, path] of html.matchAll(/(?:src|href)="\.?([^"]+)"/g)) {
    types.push((await app.request(path!)).headers.get("content-type")!.split(";")[0]);
  }
  expect(types.sort()).toEqual(["image/svg+xml", "text/css", "text/javascript"]);
});

test("its files are compressed for whoever accepts that", async () => {
  const packed = await app.request("/", { headers: { "accept-encoding": "br, gzip" } });
  expect(packed.headers.get("content-encoding")).toBe("gzip");
  expect(String(gunzipSync(await packed.arrayBuffer()))).toBe(await (await app.request("/")).text());
});

test.each(["/assets/", "/assets/missing.js", "/assets/..%2f..%2f..%2fpackage.json"])(
  "%s is not served",
  async (path) => {
    expect((await app.request(path)).status).toBe(404);
  },
);
