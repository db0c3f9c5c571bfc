# shellcheck shell=bash
# shellcheck disable=SC2154 # scripts/lib.sh sets root and cache.

# The adapter needs only the SDK, which has no dependencies.
adapter_python() {
  MCPD_ADAPTER_PYTHON=$(printf '%q ' env "PYTHONPATH=$root/sdks/python/src:$root" "$cache/venv/bin/python" \
    -m conformance.adapters.python)
  export MCPD_ADAPTER_PYTHON
}

# in_python_sdk COMMAND...: runs it beside the model clients and frameworks that the SDK is tested with.
in_python_sdk() (
  cd "$root/sdks/python" && PATH=$cache/venv-sdk/bin:$PATH "$@"
)

suite_python() {
  need_python && make_venv "$cache/venv-sdk" "$root/sdks/python/requirements-dev.txt" && need_rust build || return
  check format in_python_sdk ruff format --check
  check lint in_python_sdk ruff check
  check types in_python_sdk mypy --cache-dir "$cache/mypy-sdk"
  check tests with_mcpd in_python_sdk pytest
  conforms python
}
