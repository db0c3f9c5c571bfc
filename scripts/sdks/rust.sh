# shellcheck shell=bash
# shellcheck disable=SC2154 # scripts/lib.sh sets root and cache.

# The SDK, its benchmark and its adapter are a workspace apart from the daemon's, with a target folder of its own.
sdk_cargo() (
  export CARGO_TARGET_DIR=$cache/target-sdk
  cd "$root/sdks/rust" && claim_target_dir && cargo "$@"
)

# Everything is built with one selection of features, so that the library is compiled once.
rust_packages=(--locked --workspace --exclude mcpd-sdk-bench --all-features)

adapter_rust() {
  sdk_cargo build --quiet "${rust_packages[@]}" --bins --examples || return
  MCPD_ADAPTER_RUST=$(printf '%q' "$cache/target-sdk/debug/mcpd-sdk-adapter")
  export MCPD_ADAPTER_RUST
}

rust_docs_build() { RUSTDOCFLAGS='--deny warnings' sdk_cargo doc --locked --workspace --lib --all-features --no-deps; }

suite_rust() {
  need_rust build clippy fmt && need_python || return
  check rustfmt sdk_cargo fmt --all --check
  check clippy sdk_cargo clippy --locked --workspace --all-features --all-targets -- --deny warnings
  check rustdoc rust_docs_build
  check tests with_mcpd sdk_cargo test "${rust_packages[@]}" --no-fail-fast
  conforms rust
}
