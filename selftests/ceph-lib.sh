# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Real Ceph as the reference. A test file sources this after lib.sh, and ends
# with: run_tests_with_ceph "$@"
#
# All its tests share one cluster on loopback, which rbd and rados find through
# $CEPH_CONF. Its pool "rbd" is shared too, so give images names of their own.

ceph_mib=2048
ceph_auth=none # or cephx

# shellcheck disable=SC2154 # lib.sh sets $top
local_ceph() {
	"$top/scripts/lib/local-ceph" "$@"
}

stop_ceph() {
	local_ceph stop "$ceph_dir"
	rm -rf --one-file-system "$ceph_dir"
}

# For tests. The cluster is back for the next test, however this one ends.

kill_ceph() {
	defer resume_ceph
	local_ceph stop "$ceph_dir"
}

resume_ceph() {
	local_ceph resume "$ceph_dir"
}

# Connections stay open, and nothing answers. This is cheaper than a kill.
freeze_ceph() {
	defer thaw_ceph
	local_ceph freeze "$ceph_dir"
}

thaw_ceph() {
	local_ceph thaw "$ceph_dir"
}

# second_name IMAGE NAME: what a kill amid librbd's rename leaves.
second_name() {
	rados -p rbd get "rbd_id.$1" id
	rados -p rbd put "rbd_id.$2" id
}

# Each try picks another port, and fails if the monitor cannot bind it.
start_ceph() {
	local try output
	for try in 1 2 3; do
		output=$(local_ceph start "$ceph_dir" "$ceph_mib" "$ceph_auth" 2>&1) && return
		stop_ceph
	done
	fail "Ceph did not start in $try tries: $output"
}

# Ceph's daemons leave the process group, so they would outlive a SIGKILL.
stop_ceph_after() {
	tail --pid "$1" --sleep-interval 0.2 -f /dev/null
	[ ! -d "$ceph_dir" ] || stop_ceph
}

# run_tests_with_ceph [--list | NAME...]
run_tests_with_ceph() {
	[ "${1:-}" != --list ] || run_tests "$@"
	command -v ceph-osd >/dev/null ||
		fail "Ceph is missing: run scripts/install-packages ceph"
	ceph_dir=$(mktemp -d "${TMPDIR:-/var/tmp}/urbd-ceph.XXXXXX") || exit
	export CEPH_CONF=$ceph_dir/ceph.conf
	set -m
	stop_ceph_after $$ </dev/null >/dev/null 2>&1 &
	disown
	set +m
	trap stop_ceph EXIT
	start_ceph
	(run_tests "$@")
	exit
}
