import type { RouteConfig } from "@hono/zod-openapi";
import type { z } from "zod";
import { Problem } from "../contract/problem.ts";

export interface RouteDocs {
  method: "get" | "post" | "put" | "patch" | "delete";
  path: string;
  summary: string;
  description?: string;
  status?: number;
  auth?: string;
  /** The schemes that a handler accepts, if it checks the credential itself. */
  security?: string[];
  params?: z.ZodObject;
  query?: z.ZodObject;
  body?: z.ZodType;
  answer?: z.ZodType;
  /** For the document alone, where the handler reads the request or writes the answer itself. */
  headers?: z.ZodObject;
  consumes?: Record<string, z.ZodType | undefined>;
  produces?: string[];
}

const SECURITY: Record<string, string[]> = { open: [], operator: ["operator"] };
const BYTES = { type: "string", format: "binary" } as const;

export function describeRoute(route: RouteDocs): RouteConfig {
  const consumes = Object.entries(route.body ? { "application/json": route.body } : (route.consumes ?? {}));
  const produces = {
    ...Object.fromEntries((route.produces ?? []).map((type) => [type, { schema: BYTES }])),
    ...(route.answer && { "application/json": { schema: route.answer } }),
  };
  const content = Object.fromEntries(consumes.map(([type, schema]) => [type, { schema: schema ?? BYTES }]));
  return {
    method: route.method,
    path: route.path,
    summary: route.summary,
    description: route.description,
    tags: [route.path.split("/")[2] ?? "server"],
    security: (route.security ?? SECURITY[route.auth ?? ""] ?? ["bearer"]).map((scheme) => ({ [scheme]: [] })),
    request: {
      params: route.params,
      query: route.query,
      headers: route.headers,
      body: consumes.length ? { content } : undefined,
    },
    responses: {
      [route.status ?? 200]: { description: route.summary, content: produces },
      default: { description: "A problem", content: { "application/problem+json": { schema: Problem } } },
    },
  };
}
