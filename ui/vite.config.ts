import { defineConfig } from "vite";

export default defineConfig({
  // Relative, so that the pages work under whatever prefix a proxy gives them.
  base: "./",
  build: {
    target: "es2023",
    assetsInlineLimit: 0,
    chunkSizeWarningLimit: 1000,
    reportCompressedSize: false,
    // Libraries mark modules for server rendering, which there is none of.
    rolldownOptions: { checks: { moduleLevelDirective: false } },
  },
  server: { proxy: { "/api": process.env.MCPD_ENDPOINT ?? "http://127.0.0.1:4317" } },
});
