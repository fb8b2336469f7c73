import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { run } from "../test/support/daemon.ts";

export interface Load {
  url: string;
  method: string;
  /** Taken in turn. In a path or header, `{n}` is the request's number, and `{run}` changes every 20 requests. */
  requests: { path: string; headers?: Record<string, string>; body?: Buffer }[];
  /** Any other answer fails the benchmark, and so does one that holds the text in `never`. */
  status: number;
  never?: string;
  connections: number;
  seconds: number;
}

export interface Rate {
  requests: number;
  perSecond: number;
  p50Ms: number;
  p99Ms: number;
}

/** A Lua string, byte by byte. */
const lua = (text: string) => `"${[...Buffer.from(text)].map((byte) => `\\${byte}`).join("")}"`;

/** Drives a server with wrk, on one thread. */
export async function drive(load: Load): Promise<Rate> {
  const folder = await mkdtemp(join(tmpdir(), "strongroom-load-"));
  try {
    const files = new Map<Buffer | undefined, string>();
    for (const { body } of load.requests) {
      if (!body || files.has(body)) continue;
      files.set(body, join(folder, `body-${files.size}`));
      await writeFile(files.get(body)!, body);
    }
    const requests = load.requests.map(({ path, headers, body }) => {
      const all = { host: new URL(load.url).host, ...headers, ...(body && { "content-length": body.length }) };
      const lines = Object.entries(all).map(([name, value]) => `${name}: ${value}\r\n`);
      const head = lua(`${load.method} ${path} HTTP/1.1\r\n${lines.join("")}\r\n`);
      return `{${head}, ${body ? `read(${lua(files.get(body)!)})` : '""'}}`;
    });
    await writeFile(join(folder, "load.lua"), script(load, requests));
    const options = `-t1 -c${load.connections} -d${load.seconds}s --timeout 30s -s load.lua`.split(" ");
    const { stdout } = await run("wrk", [...options, load.url], { cwd: folder });
    const { wrong, broken, ...rate } = JSON.parse(/^RESULT (.*)/m.exec(stdout)![1]!);
    if (wrong || broken || !rate.requests) {
      throw new Error(`${load.url}: ${wrong} wrong answers and ${broken} broken connections\n${stdout}`);
    }
    return rate;
  } finally {
    await rm(folder, { recursive: true });
  }
}

function script({ status, never }: Load, requests: string[]): string {
  return `
local function read(path)
  local file = io.open(path, "rb")
  return file:read("*a"), file:close()
end
local requests = {${requests.join(",\n")}}
local n, prefix = 0, "${Date.now().toString(36)}-"
local worker
wrong = 0
function setup(thread) worker = thread end
function request()
  n = n + 1
  local next = requests[n % #requests + 1]
  return next[1]:gsub("{n}", prefix .. n):gsub("{run}", prefix .. math.floor(n / 20)) .. next[2]
end
function response(status, headers, body)
  if status == ${status} ${never ? `and not body:find(${lua(never)}, 1, true)` : ""} then return end
  wrong = wrong + 1
  if wrong == 1 then print(status, body:sub(1, 400)) end
end
function done(summary, latency)
  local errors = summary.errors
  print(string.format('RESULT {"requests":%d,"perSecond":%f,"p50Ms":%f,"p99Ms":%f,"wrong":%d,"broken":%d}',
    summary.requests, summary.requests / summary.duration * 1e6, latency:percentile(50) / 1000,
    latency:percentile(99) / 1000, worker:get("wrong"), errors.connect + errors.read + errors.write + errors.timeout))
end`;
}
