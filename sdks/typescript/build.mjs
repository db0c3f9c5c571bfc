// Compiles the package into dist/, or with the argument `programs`, its tests, examples and benchmark into build/.
import { spawnSync } from "node:child_process";
import { rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";

const compiler = createRequire(import.meta.url).resolve("typescript/bin/tsc");

function tsc(...options) {
  const { status } = spawnSync(process.execPath, [compiler, ...options], { stdio: "inherit" });
  if (status !== 0) process.exit(status ?? 1);
}

if (process.argv[2] === "programs") {
  rmSync("build", { recursive: true, force: true });
  tsc("--project", "tsconfig.json");
} else {
  rmSync("dist", { recursive: true, force: true });
  tsc("--project", "src");
  const commonJs = ["--module", "commonjs", "--moduleResolution", "node10", "--verbatimModuleSyntax", "false"];
  tsc("--project", "src", "--outDir", "dist/cjs", "--noCheck", ...commonJs);
  writeFileSync("dist/cjs/package.json", '{ "type": "commonjs" }\n');
}
