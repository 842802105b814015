#!/bin/sh
# Installs this checkout as a system service, or upgrades it. Starts nothing.
set -eu

usage() {
    cat <<'END'
Usage: sudo deploy/install.sh [--no-package]

Installs controlsvc into /opt/controlsvc, with a user, a systemd unit, and CAN and udev settings.
Settings that exist already are kept.

  --no-package  Install the system files only.
  PYTHON=...    The interpreter: 3.10 or later, outside /home. The default is python3.
  DESTDIR=...   Put the files under this folder, and leave the running system alone.
END
}

fail() {
    echo "install.sh: $1" >&2
    exit 1
}

case "${1-}" in
"") package=yes ;;
--no-package) package=no ;;
-h | --help) usage && exit 0 ;;
*) usage >&2 && exit 2 ;;
esac

here=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
root=${DESTDIR-}
python=${PYTHON-python3}
umask 022

if [ -z "$root" ]; then
    [ "$(id -u)" = 0 ] || fail "Run it with sudo."
    if systemctl is-active --quiet controlsvc; then
        fail "The service is running. Stop it first, which puts the arm down: systemctl stop controlsvc"
    fi
fi

if [ $package = yes ]; then
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))' ||
        fail "It needs Python 3.10 or later. Name one with PYTHON=/path/to/python3."
    case "$root$("$python" -c 'import sys; print(sys.base_prefix)')" in
    /home/* | /root/*) fail "The service cannot see a Python in a home folder. Use PYTHON=/usr/bin/python3." ;;
    esac
    [ "$(uname -m)" = x86_64 ] || command -v c++ >/dev/null ||
        fail "ruckig has no wheel for $(uname -m), so pip compiles it. First: apt install g++ python3-dev"
    echo "Installing the package into $root/opt/controlsvc ..."
    "$python" -m venv "$root/opt/controlsvc"
    # From a copy: pip builds in place, and would leave root's files in the checkout.
    copy=$(mktemp -d)
    trap 'rm -rf "$copy"' EXIT
    (cd "$here/.." && cp -r pyproject.toml README.md controlsvc drivers robots "$copy")
    "$root/opt/controlsvc/bin/python" -m pip install --quiet \
        --constraint "$here/../constraints.txt" "$copy"
    mkdir -p "$root/usr/local/bin"
    ln -sf /opt/controlsvc/bin/controlsvc "$root/usr/local/bin/controlsvc"
fi

install_setting() {
    if [ -e "$root$2/$1" ]; then
        echo "Kept $root$2/$1"
    else
        install -D -m 644 "$here/$1" "$root$2/$1"
    fi
}

# The unit is replaced on an upgrade: change it with `systemctl edit controlsvc`.
install -D -m 644 "$here/controlsvc.service" "$root/etc/systemd/system/controlsvc.service"
install_setting controlsvc.conf /etc/controlsvc
# Release 0.1.0 shipped this line, which keeps a gs_usb adapter down. The rule below does its job.
network=$root/etc/systemd/network/80-controlsvc-can.network
if [ ! -e "$root/etc/udev/rules.d/80-controlsvc-can.rules" ] &&
    grep -qs '^RestartSec=100ms[[:space:]]*$' "$network"; then
    sed -i.bak -e '/^RestartSec=100ms[[:space:]]*$/d' -e '/^# Without this, an interface/d' "$network"
    echo "Removed RestartSec=100ms from $network; the old file is $network.bak"
fi
install_setting 80-controlsvc-can.network /etc/systemd/network
install_setting 80-controlsvc-can.rules /etc/udev/rules.d
install_setting 80-controlsvc-can.link /etc/systemd/network
install_setting 80-controlsvc.rules /etc/udev/rules.d

if [ -z "$root" ]; then
    id controlsvc >/dev/null 2>&1 ||
        useradd --system --user-group --no-create-home --home-dir /var/lib/controlsvc \
            --shell /usr/sbin/nologin controlsvc
    systemctl daemon-reload
    udevadm control --reload
    udevadm trigger --sysname-match=cpu_dma_latency
fi

cat <<'END'
Installed. Choose the robot in /etc/controlsvc/controlsvc.conf, then:
  systemctl enable --now systemd-networkd    # for a CAN arm; plug its adapter in again
  systemctl enable --now controlsvc
  journalctl -fu controlsvc
END
