import { defineConfig } from "vite";

export default defineConfig({
  base: "./",
  logLevel: "warn",
  build: {
    outDir: "../../dist/console",
    emptyOutDir: true,
    // The first browsers with `light-dark()`, `URL.canParse` and CSS nesting.
    target: ["chrome123", "firefox120", "safari17.5"],
    // The content security policy admits no `data:` URL.
    assetsInlineLimit: 0,
    license: { fileName: "assets/licenses.txt" },
  },
});
