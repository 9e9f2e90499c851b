#!/usr/bin/env bash
# Runs pytest under Bazel. The first argument is the toolchain's Python.
exec "$(realpath "$1")" -B -m pytest -ra -p no:cacheprovider --junitxml="$XML_OUTPUT_FILE" "${@:2}"
