#!/usr/bin/env bash
# Installs the wheel and runs pytest on it, under Bazel. The first argument is the frameworks' Python.
set -euo pipefail
python=$(realpath "$1")
export PATH=${python%/*}:$PATH PYTHONPATH=$TEST_TMPDIR/site
"$python" -m pip install --quiet --root-user-action=ignore --no-deps --no-index --target "$PYTHONPATH" release/*.whl
exec "$python" -B -m pytest -ra -p no:cacheprovider --junitxml="$XML_OUTPUT_FILE" "${@:2}"
