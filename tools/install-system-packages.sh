#!/bin/sh
# Installs the Debian or Ubuntu packages that are missing, or prints the one command that would.
set -eu
python=$1
missing=

if ! command -v "$python" >/dev/null; then
    missing="python3 python3-venv"
elif ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
    echo "advarena needs Python 3.11 or newer. Name one, as in: make demo PYTHON=python3.11" >&2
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
