#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Snapshots of mounted filesystems: frozen for the instant, and always thawed.
# shellcheck source=selftests/lib-fs.sh
. "${0%/*}/../lib-fs.sh"

# A frozen filesystem makes a second freeze fail.
is_thawed() {
	fsfreeze -f "$1" 2>/dev/null && fsfreeze -u "$1"
}

mount_image() {
	serve_image --size 512M
	make_fs ext4 "$device"
	mount_on mnt "$device"
	echo unsynced >mnt/file
}

test_a_snapshot_holds_unsynced_files_and_maps_read_only() {
	mount_image
	urbd snap create disk@s
	echo later >mnt/file
	refused 'already exists' urbd snap create disk@s
	is_thawed mnt
	map_image disk@s
	assert_eq "$(blockdev --getro "$device")" 1
	refused 'in use by /dev/urbd' urbd snap rm disk@s
	check_fs ext4 "$device"
	assert_eq "$(debugfs -R 'cat file' "$device")" unsynced
}

test_skip_quiesce_leaves_the_filesystem_needing_recovery() {
	mount_image
	urbd snap create disk@s --skip-quiesce
	is_thawed mnt
	map_image disk@s
	assert_match "$(debugfs -R features "$device")" needs_recovery
}

# child_of PID: sets $keeper.
child_of() {
	keeper=$(grep -ls "^PPid:.$1\$" /proc/[0-9]*/status | cut -d/ -f3) || true
	[ -n "$keeper" ]
}

test_a_killed_caller_leaves_nothing_frozen() {
	local caller keeper
	mount_image
	kill -STOP "$daemon_pid"
	defer kill -CONT "$daemon_pid"
	urbd snap create disk@s &
	caller=$!
	wait_until child_of "$caller"
	kill -KILL "$caller"
	kill -CONT "$daemon_pid"
	wait_until process_gone "$keeper"
	is_thawed mnt
}

run_tests "$@"
