# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# What every script under scripts/ starts with.
set -euo pipefail
shopt -s inherit_errexit

top=$(realpath "${BASH_SOURCE[0]%/*}/../..")
export PATH=$PATH:/usr/sbin:/sbin

die() {
	echo "${0##*/}: $*" >&2
	exit 2
}

# Prints the comment that follows the script's SPDX line.
usage() {
	sed -n '1,2d; /^#/!q; s/^# \?//p' "$0"
}

# debian_release SERIES: the newest Debian kernel release of a series, such as
# 6.12, whose headers are installed.
debian_release() {
	local headers
	headers=$(compgen -G "/usr/src/linux-headers-$1.*-amd64" |
		grep -Ev -- '-(cloud|rt)-' | sort -V | tail -n 1) ||
		die "no headers for Linux $1; run $top/scripts/install-packages"
	echo "${headers#*/linux-headers-}"
}
