#!/bin/sh
# Installs or upgrades edge-summarizer as a systemd service, from the checkout that holds this script.
# Configs, passwords, state and the prepared model are left as they are.
set -eu
umask 022

usage="Usage: sudo [PYTHON=python3.11] $0 [--gpu | --no-gpu]"
checkout=$(dirname "$(dirname "$(readlink -f "$0")")")
python=${PYTHON:-python3}
venv=/opt/edge-summarizer
units=/etc/systemd/system
drop_in=$units/edge-summarizer@.service.d/gpu.conf

fail() {
    echo "Error: $*" >&2
    exit 1
}

check_host() {
    [ "$(id -u)" = 0 ] || fail "This needs root. $usage"
    [ -d /run/systemd/system ] || fail "systemd is not running here. See docs/deployment.md for containers"
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null ||
        fail "$python is missing or older than 3.11. Name another in PYTHON"
    "$python" -c 'import ensurepip' 2>/dev/null ||
        fail "$python cannot make a virtual environment. Install python3-venv"
    case $("$python" -c 'import os, sys; print(os.path.realpath(sys.executable))') in
    /home/* | /root/*) fail "$python lies in a home folder, which the service cannot see. Name another in PYTHON" ;;
    esac
}

install_package() {
    # pip builds in the source folder: a copy keeps root's files out of the checkout, and stale ones out of the build.
    # /var/tmp, because /tmp is often in memory and torch is large.
    work=$(mktemp -d /var/tmp/edge-summarizer.XXXXXX)
    trap 'rm -rf "$work"' EXIT
    mkdir "$work/source"
    cp -R "$checkout/pyproject.toml" "$checkout/README.md" "$checkout/edge_summarizer" "$work/source"
    chmod -R a+rX "$work/source"
    "$venv/bin/python" -m pip --version >/dev/null 2>&1 || "$python" -m venv --clear "$venv"
    TMPDIR=$work "$venv/bin/python" -m pip install --no-cache-dir "$work/source"
    ln -sf "$venv/bin/edge-summarizer" /usr/local/bin/edge-summarizer
    install -m 755 "$checkout/deploy/edge-summarizer-admin" /usr/local/bin/
}

install_service() {
    echo 'u edge-summarizer - "Edge summarizer" -' | systemd-sysusers -
    # Closed to the group, whose members may see pictures but not the cameras' logins.
    install -d -m 500 -o edge-summarizer -g root /etc/edge-summarizer
    install -m 644 "$checkout/systemd/edge-summarizer@.service" "$units/"
    if [ "$gpu" = yes ]; then
        install -D -m 644 "$checkout/systemd/gpu.conf" "$drop_in"
    else
        rm -f "$drop_in"
    fi
    systemctl daemon-reload
}

gpu=no
[ ! -e "$drop_in" ] || gpu=yes
case $* in
"") ;;
--gpu) gpu=yes ;;
--no-gpu) gpu=no ;;
-h | --help) echo "$usage" && exit ;;
*) fail "Unknown option $*. $usage" ;;
esac

check_host
install_package
install_service
systemctl try-restart 'edge-summarizer@*.service'

cat <<END
Installed $(/usr/local/bin/edge-summarizer --version). Cameras that were running have been restarted.
To add a camera called gate:
  1. Write /etc/edge-summarizer/gate.yaml, and put its password in /etc/edge-summarizer/gate.password
  2. sudo edge-summarizer-admin check gate
  3. sudo systemctl enable --now edge-summarizer@gate
END
