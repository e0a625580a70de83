#!/bin/sh
# Installs what the tests in tests/serving need, unless it is already there: llama.cpp's CPU build.
set -eu

tools="${XDG_CACHE_HOME:-$HOME/.cache}/codeeraser/serving-tools"
program='llama.cpp=9222=cpu*'

# The stamp is written last, so that an interrupted install is done again.
if [ "$(cat "$tools/installed" 2>/dev/null)" != "$program" ]; then
    if ! command -v micromamba >/dev/null 2>&1; then
        echo "error: micromamba is not on PATH, and llama.cpp comes from conda-forge. Install it." >&2
        exit 1
    fi
    rm -rf "$tools"
    micromamba create --yes --quiet --prefix "$tools" --override-channels -c conda-forge "$program"
    echo "$program" >"$tools/installed"
fi
