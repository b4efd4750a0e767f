# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Fresh Debian systems in folders, which are kept in $roots.

# shellcheck source=scripts/lib/common.sh
. "${BASH_SOURCE[0]%/*}/common.sh"

roots=$(realpath -m "$cache/roots")

# Pairs of a folder here and its place in the root, for in_root.
binds=()

# in_root ROOT COMMAND...
in_root() {
	"$top/scripts/lib/enter-root" "$1" "${binds[@]}" -- "${@:2}"
}

# bootstrap ROOT SUITE [DEBOOTSTRAP_OPTION...]: from this machine's mirror.
bootstrap() {
	local root=$1 suite=$2 archive
	archive=$(archive_of bookworm) ||
		die "apt knows no mirror of Debian 12; run 'apt-get update'"
	unshare --mount debootstrap "${@:3}" "$suite" "$root" "$archive" >"$root.log" ||
		die "debootstrap failed; see $root.log"
	apt-config dump --no-empty Acquire | grep -E '::(Proxy|Check-)' \
		>"$root/etc/apt/apt.conf.d/50host" || true
	echo force-unsafe-io >"$root/etc/dpkg/dpkg.cfg.d/unsafe-io"
	printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$root/usr/sbin/policy-rc.d"
	rm -f "$root"/var/cache/apt/archives/*.deb "$root.log"
}

# install_in ROOT APT_ARGUMENT...
install_in() {
	in_root "$1" apt-get -qq update
	in_root "$1" apt-get -qq install --no-install-recommends "${@:2}" >/dev/null
	in_root "$1" apt-get clean
}

# cached_root NAME FUNCTION: prints the folder, which FUNCTION FOLDER makes once.
cached_root() {
	local root=$roots/$1
	mkdir -p "$roots"
	exec 8>"$root.lock"
	flock 8
	if [ ! -d "$root" ]; then
		echo "Preparing $root" >&2
		rm -rf --one-file-system "$root.partial"
		"$2" "$root.partial" >&2 8>&-
		mv "$root.partial" "$root"
	fi
	exec 8>&-
	echo "$root"
}

make_debian_12() {
	bootstrap "$1" bookworm
}

# copy_debian_12 ROOT
copy_debian_12() {
	local base
	base=$(cached_root debian-12 make_debian_12)
	cp -a "$base" "$1"
}

case ${1:-} in -h | --help) usage && exit ;; esac
((EUID == 0)) || die "this needs root, for debootstrap and mounts"
