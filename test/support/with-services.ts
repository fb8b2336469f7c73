// What `scripts/services.sh run` runs.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { startMinio, startPostgres } from "./programs.ts";

const [command, ...args] = process.argv.slice(2);
const [postgres, minio] = await Promise.all([startPostgres(), startMinio()]);
const child = spawn(command!, args, {
  stdio: "inherit",
  env: {
    ...process.env,
    TEST_DATABASE_URL: postgres.url,
    TEST_S3_URL: minio.url,
    TEST_S3_ACCESS_KEY: minio.accessKey,
    TEST_S3_SECRET_KEY: minio.secretKey,
  },
});
for (const signal of ["SIGINT", "SIGTERM"] as const) process.on(signal, () => child.kill(signal));
try {
  const [code] = await once(child, "exit");
  process.exitCode = code ?? 1;
} finally {
  await Promise.all([postgres.stop(), minio.stop()]);
}
