import { OpenAPIHono } from "@hono/zod-openapi";
import { z } from "zod";
import { StrongroomError } from "../contract/errors.ts";
import { VERSION } from "../contract/version.ts";
import { readClock } from "../db/database.ts";
import { createApi, type Env, type RequestContext } from "./api.ts";
import { artifactRoutes } from "./artifacts.ts";
import { auditRoutes } from "./audit.ts";
import { erasureRoutes } from "./erasures.ts";
import { grantRoutes } from "./grants.ts";
import { identityRoutes } from "./identity.ts";
import { keyRoutes } from "./keys.ts";
import { manifestRoutes } from "./manifests.ts";
import { originOf } from "./origin.ts";
import { failureResponse } from "./respond.ts";
import { telemetryRoutes } from "./telemetry.ts";
import { uploadRoutes } from "./uploads.ts";
import type { Vault } from "./vault.ts";

const Health = z.object({ status: z.literal("ok") });

export function createApp(vault: Vault): OpenAPIHono<Env> {
  const app = new OpenAPIHono<Env>();
  const api = createApi(app, vault);
  uploadRoutes(api, vault);
  artifactRoutes(api, vault);
  manifestRoutes(api, vault);
  grantRoutes(api, vault);
  auditRoutes(api, vault);
  erasureRoutes(api, vault);
  identityRoutes(api, vault);
  keyRoutes(api, vault);
  telemetryRoutes(api, vault);

  api.route({ method: "get", path: "/healthz", summary: "The process is up", auth: "open", answer: Health }, () => ({
    status: "ok" as const,
  }));
  api.route({ method: "get", path: "/readyz", summary: "It can serve", auth: "open", answer: Health }, async () => {
    await readClock(vault.db);
    return { status: "ok" as const };
  });

  for (const name of ["bearer", "operator"]) {
    app.openAPIRegistry.registerComponent("securitySchemes", name, { type: "http", scheme: "bearer" });
  }
  let document: unknown;
  api.route(
    { method: "get", path: "/openapi.json", summary: "This document", auth: "open", answer: z.unknown() },
    () => {
      document ??= app.getOpenAPI31Document({ openapi: "3.1.0", info: { title: "Strongroom", version: VERSION } });
      return document;
    },
  );

  const fail = (error: unknown, c: RequestContext): Response =>
    failureResponse(error, { c, origin: originOf(c.env.incoming, vault.trustedProxies), log: vault.log });
  app.notFound((c) => fail(new StrongroomError("not_found", "There is no such route. See /openapi.json."), c));
  app.onError(fail);
  return app;
}
