import { defineConfig } from "vitest/config";

/** Set by `npm run test:services`, which also runs the tests that need other real servers. */
const onServers = process.env.TEST_DATABASE_URL !== undefined;

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    exclude: onServers ? [] : ["test/**/*.services.test.ts"],
    globalSetup: "test/support/prepare.ts",
    // Files share a process, so the server's modules load once.
    isolate: false,
    maxWorkers: 2,
    testTimeout: 60_000,
    hookTimeout: 120_000,
  },
});
