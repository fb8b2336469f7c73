#!/usr/bin/env node
import { EXIT } from "./failure.ts";
import { run } from "./program.ts";

for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", (error: NodeJS.ErrnoException) => {
    // As after SIGPIPE, which Node ignores: `strongroom … | head` ends at once, and quietly.
    if (error.code === "EPIPE") process.exit(EXIT.closedPipe);
  });
}

process.exitCode = await run(process.argv.slice(2), process);
