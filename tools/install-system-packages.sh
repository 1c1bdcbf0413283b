#!/bin/sh
# Installs the Debian or Ubuntu packages that are missing, or prints the one command that would.
set -eu
python=$1
missing=

if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 14))' 2>/dev/null; then
    echo "advarena needs Python 3.14 or newer, which uv, pyenv and conda can install." >&2
    echo "If you have one under another name, give it: make demo PYTHON=/path/to/python" >&2
    exit 1
elif ! "$python" -c 'import ensurepip' 2>/dev/null; then
    missing=$("$python" -c 'import sys; print("python%d.%d-venv" % sys.version_info[:2])')
fi
command -v bwrap >/dev/null || missing="$missing bubblewrap"
case $(/sbin/ldconfig -p) in *libseccomp.so.2*) ;; *) missing="$missing libseccomp2" ;; esac
command -v git >/dev/null || missing="$missing git"
if [ "${2:-}" = tests ]; then
    command -v chromium >/dev/null || missing="$missing chromium"
    command -v podman >/dev/null || missing="$missing podman"
    command -v runc >/dev/null || missing="$missing runc"
fi
missing=${missing# }
[ -n "$missing" ] || exit 0

if ! command -v apt-get >/dev/null; then
    echo "Install these with your package manager, then try again: $missing" >&2
    exit 1
fi
install="apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq -y $missing"
if [ "$(id -u)" = 0 ]; then
    sh -c "$install"
elif sudo -n true 2>/dev/null; then
    sudo sh -c "$install"
else
    echo "Some packages need root to install. Run this, then try again:" >&2
    echo "    sudo sh -c 'apt-get update && apt-get install -y $missing'" >&2
    exit 1
fi
