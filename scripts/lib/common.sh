# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034
# What every script under scripts/ starts with.
set -euo pipefail
shopt -s inherit_errexit

top=$(realpath "${BASH_SOURCE[0]%/*}/../..")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/urbd
export PATH=$PATH:/usr/sbin:/sbin

die() {
	echo "${0##*/}: $*" >&2
	exit 2
}

# Prints the comment that follows the script's SPDX line.
usage() {
	sed -n '1,2d; /^#/!q; s/^# \?//p' "$0"
}

as_root() {
	if ((EUID == 0)); then
		"$@"
	else
		command -v sudo >/dev/null || die "run this as root first: $*"
		sudo "$@"
	fi
}

apt_get() {
	as_root env DEBIAN_FRONTEND=noninteractive \
		apt-get -q -o DPkg::Lock::Timeout=600 "$@" >&2
}

# show COMMAND...: prints the command, then runs it.
show() {
	echo "\$ $*"
	"$@"
}
