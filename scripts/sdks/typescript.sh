# shellcheck shell=bash
# shellcheck disable=SC2154 # scripts/lib.sh sets root and cache.

need_typescript() {
  need_node && npm_install "$root/sdks/typescript"
}

# typescript_script NAME: runs one of the package's scripts.
typescript_script() { npm run --silent --prefix "$root/sdks/typescript" "$1"; }

# The adapter is a minified bundle, so the cases also show that the SDK and its threads survive a bundler.
adapter_typescript() {
  local bundle=$cache/adapters/typescript.mjs
  "$root/sdks/typescript/node_modules/.bin/esbuild" "$root/conformance/adapters/typescript/main.ts" --log-level=warning \
    --bundle --minify --keep-names --platform=node --format=esm --outfile="$bundle" || return
  MCPD_ADAPTER_TYPESCRIPT=$(printf '%q --expose-gc %q' "$(command -v node)" "$bundle")
  export MCPD_ADAPTER_TYPESCRIPT
}

suite_typescript() {
  need_typescript && need_python && need_rust build || return
  check biome typescript_script lint
  check build typescript_script build
  check 'adapter types' typescript_script check:adapter
  check tests with_mcpd typescript_script test
  conforms typescript
}
