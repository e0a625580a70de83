#!/bin/sh
# Installs what the tests in tests/serving need, unless it is already there: the CPU builds of
# llama.cpp and Ollama. Each brings its own version of ggml, so each gets a folder.
set -eu

install() {
    tools="${XDG_CACHE_HOME:-$HOME/.cache}/codeeraser/$1"
    # The stamp is written last, so that an interrupted install is done again.
    if [ "$(cat "$tools/installed" 2>/dev/null)" != "$2" ]; then
        if ! command -v micromamba >/dev/null 2>&1; then
            echo "error: micromamba is not on PATH, and $2 comes from conda-forge. Install it." >&2
            exit 1
        fi
        rm -rf "$tools"
        micromamba create --yes --quiet --prefix "$tools" --override-channels -c conda-forge "$2"
        echo "$2" >"$tools/installed"
    fi
}

install serving-tools 'llama.cpp=9222=cpu*'
install ollama-tools 'ollama=0.24.0=cpu*'

# llama-cpp-python would take many minutes to compile llama.cpp. This version has the headers of
# the build above, so it is installed without its own copy, and finds that one in its place.
bindings="${XDG_CACHE_HOME:-$HOME/.cache}/codeeraser/serving-tools/python"
if [ ! -e "$bindings/llama_cpp/lib" ]; then
    SKBUILD_WHEEL_CMAKE=false "${PYTHON:-python3}" -m pip install --quiet --no-cache-dir --no-deps \
        --upgrade --target "$bindings" llama-cpp-python==0.3.24 diskcache==5.6.4
    ln -s ../../lib "$bindings/llama_cpp/lib"
fi
