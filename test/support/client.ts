import { randomBytes } from "node:crypto";

export type Client = ReturnType<typeof clientOf>;
export type Answer = { status: number; headers: Headers; bytes: Buffer; text: string; body: any };

export const unique = (prefix: string) => `${prefix}-${randomBytes(5).toString("hex")}`;

/** Throws with the answer's body unless it is a success. */
export function ok(answer: Answer) {
  if (answer.status >= 300) throw new Error(`${answer.status}: ${answer.text}`);
  return answer.body;
}

/** Plain HTTP as one caller. `url` is asked each time, since a restarted server has a new port. */
export function clientOf(url: () => string, token?: string, id = "", name = "") {
  const raw = (path: string, init: RequestInit = {}) =>
    fetch(url() + path, {
      redirect: "manual",
      duplex: "half",
      ...init,
      headers: { ...(token && { authorization: `Bearer ${token}` }), ...init.headers },
    });

  async function request(path: string, init?: RequestInit): Promise<Answer> {
    const response = await raw(path, init);
    const bytes = Buffer.from(await response.arrayBuffer());
    const { status, headers } = response;
    const isJson = /^application\/(problem\+)?json/.test(headers.get("content-type") ?? "") && bytes.length > 0;
    return {
      status,
      headers,
      bytes,
      get text() {
        return bytes.toString();
      },
      body: isJson && !headers.has("artifact-id") ? JSON.parse(bytes.toString()) : undefined,
    };
  }

  const send = (method: string) => (path: string, body?: unknown, headers?: Record<string, string>) =>
    request(path, { method, body: JSON.stringify(body), headers: { "content-type": "application/json", ...headers } });

  const upload = (content: RequestInit["body"], meta: object = {}, headers?: Record<string, string>) => {
    const json = JSON.stringify({ run_id: "run_1", kind: "prompt", ...meta });
    return request("/v1/artifacts", {
      method: "POST",
      body: content,
      headers: { "artifact-meta": Buffer.from(json).toString("latin1"), ...headers },
    });
  };

  return {
    id,
    name,
    token: token ?? "",
    /** The same caller, on another server. */
    at: (other: string) => clientOf(() => other, token, id, name),
    raw,
    request,
    get: (path: string, headers?: Record<string, string>) => request(path, { headers }),
    post: send("POST"),
    patch: send("PATCH"),
    put: send("PUT"),
    delete: send("DELETE"),
    /** By default a prompt of `run_1`. */
    upload,
    /** Uploads, and returns the artifact's id. */
    store: async (content: RequestInit["body"], meta?: object): Promise<string> =>
      ok(await upload(content, meta)).artifact_id,
    read: (artifactId: string, headers?: Record<string, string>) =>
      request(`/v1/artifacts/${artifactId}/content`, { headers }),
  };
}
