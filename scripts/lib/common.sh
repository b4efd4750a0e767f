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

# archive_of SUITE: the address at which apt finds that suite of Debian.
archive_of() {
	apt-get indextargets --format "\$(REPO_URI)" 'Identifier: Packages' \
		'Origin: Debian' "Codename: $1" | sed -n 1p | grep .
}

# Debian 12 has Linux 6.12 only among its security updates, and debootstrap
# leaves those out.
update_apt() {
	local archive list=/etc/apt/sources.list.d/bookworm-security.list
	apt_get update
	archive=$(archive_of bookworm) && ! archive_of bookworm-security >/dev/null ||
		return 0
	echo "apt lacks Debian's security updates: adding them in $list" >&2
	echo "deb ${archive%/}-security bookworm-security main" | as_root tee "$list" >&2
	apt_get update && return
	as_root rm "$list"
	die "${archive%/}-security does not work; add a mirror of bookworm-security to apt"
}

# show COMMAND...: prints the command, then runs it.
show() {
	echo "\$ $*"
	"$@"
}
