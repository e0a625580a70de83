#!/bin/sh
# Installs what the tests in tests/editor need, and leaves alone what is already there:
# Chromium, code-server (VS Code), Neovim and the extension's npm packages.
set -eu

tools="${XDG_CACHE_HOME:-$HOME/.cache}/codeeraser/editor-tools"
programs="code-server=4.114 nvim=0.12"
extension="$(cd "$(dirname "$0")/../vscode-extension" && pwd)"

has() { command -v "$1" >/dev/null 2>&1; }
fail() {
    echo "error: $1" >&2
    exit 1
}

has npm || fail "npm is not on PATH. Install Node.js 20 or newer, and run this again."

if ! has chromium; then
    has apt-get || fail "chromium is not on PATH, and there is no apt-get. Install it by hand."
    [ "$(id -u)" = 0 ] ||
        fail "chromium is not on PATH, and only root can install it: sudo apt-get install chromium"
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        chromium fonts-dejavu-core
fi

# Each stamp is written last, so that an interrupted install is done again.
if [ "$(cat "$tools/installed" 2>/dev/null)" != "$programs" ]; then
    has micromamba ||
        fail "micromamba is not on PATH, and code-server and Neovim come from conda-forge. Install it."
    rm -rf "$tools"
    # shellcheck disable=SC2086 # one word for each program
    micromamba create --yes --quiet --prefix "$tools" --override-channels -c conda-forge $programs
    echo "$programs" >"$tools/installed"
fi

if ! cmp -s "$extension/package-lock.json" "$extension/node_modules/.installed"; then
    (cd "$extension" && npm ci --ignore-scripts --no-audit --no-fund)
    cp "$extension/package-lock.json" "$extension/node_modules/.installed"
fi
