#!/bin/sh
# Installs or upgrades edge-summarizer as a systemd service, from the checkout that holds this script.
# Configs, passwords, state and the prepared model are left as they are.
set -eu
umask 022

usage="Usage: sudo [PYTHON=python3.11] [TORCH_INDEX=URL] $0 [--gpu | --no-gpu]"
checkout=$(dirname "$(dirname "$(readlink -f "$0")")")
python=${PYTHON:-python3}
home=/opt/edge-summarizer
units=/etc/systemd/system
drop_in=$units/edge-summarizer@.service.d/gpu.conf
repository=/var/cache/edge-summarizer/triton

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
    # /var/tmp, because /tmp is often in memory and torch is large.
    work=$(mktemp -d /var/tmp/edge-summarizer.XXXXXX)
    trap 'rm -rf "$work"' EXIT
    # The two kinds of torch and ONNX Runtime cannot share a folder, and the old kind must work until the new one does.
    venv=$home/$kind
    "$venv/bin/python" -m pip --version >/dev/null 2>&1 || "$python" -m venv --clear "$venv"
    TMPDIR=$work PIP_NO_CACHE_DIR=1 "$venv/bin/python" "$checkout/deploy/pip_install.py" "$kind"
    ln -sf "$venv/bin/edge-summarizer" /usr/local/bin/edge-summarizer
    install -m 755 "$checkout/deploy/edge-summarizer-admin" /usr/local/bin/
}

install_service() {
    echo 'u edge-summarizer - "Edge summarizer" -' | systemd-sysusers -
    # Closed to the group, whose members may see pictures but not the cameras' logins.
    install -d -m 500 -o edge-summarizer -g root /etc/edge-summarizer
    install -m 644 "$checkout/systemd/edge-summarizer@.service" "$units/"
    echo 'u edge-summarizer-notify - "Edge summarizer notifications" -' | systemd-sysusers -
    install -d -m 500 -o edge-summarizer-notify -g root /etc/edge-summarizer-notify
    install -m 644 "$checkout/systemd/edge-summarizer-notify.service" "$units/"
    install -m 644 "$checkout/systemd/edge-summarizer-triton.service" "$units/"
    if [ "$kind" = gpu ]; then
        install -D -m 644 "$checkout/systemd/gpu.conf" "$drop_in"
    else
        rm -f "$drop_in"
    fi
    systemctl daemon-reload
}

prepare_camera() {
    /usr/local/bin/edge-summarizer-admin prepare "$1" || return
    # A camera refuses a server whose models are those of another release.
    if [ -d "$repository" ] && grep -Eqs '^[^#]*\bserver *:[[:space:]]*[^#[:space:]]' "/etc/edge-summarizer/$1.yaml"; then
        /usr/local/bin/edge-summarizer-admin prepare "$1" --triton "$repository"
    fi
}

prepare_running_cameras() {
    # A new release may need a new model. The old daemons keep watching while it is built.
    running=$(systemctl list-units --plain --no-legend --state=active 'edge-summarizer@*.service' |
        sed -n 's/^edge-summarizer@\([^ ]*\)\.service .*/\1/p')
    for camera in $running; do
        prepare_camera "$camera" ||
            fail "The model for $camera could not be prepared, so nothing was restarted. Mend that and run $0 again"
    done
}

remove_other_installs() {
    # All but the first two are the environment of release 0.1.0.
    for name in cpu gpu bin include lib lib64 share pyvenv.cfg; do
        [ "$name" = "$kind" ] || rm -rf "${home:?}/$name"
    done
}

kind=cpu
[ ! -e "$drop_in" ] || kind=gpu
case $* in
"") ;;
--gpu) kind=gpu ;;
--no-gpu) kind=cpu ;;
-h | --help) echo "$usage" && exit ;;
*) fail "Unknown option $*. $usage" ;;
esac

check_host
install_package
install_service
prepare_running_cameras
systemctl try-restart 'edge-summarizer@*.service' edge-summarizer-notify.service edge-summarizer-triton.service
remove_other_installs

cat <<END
Installed $(/usr/local/bin/edge-summarizer --version). Cameras that were running have been restarted.
To add a camera called gate:
  1. sudo edge-summarizer-admin add gate 'rtsp://USER@HOST/PATH' --backbone resnet50
  2. sudo edge-summarizer-admin check gate
  3. sudo systemctl enable --now edge-summarizer@gate
For alerts on a phone, go on with docs/getting-started.md.
END
