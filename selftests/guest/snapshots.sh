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
	# The freeze waits for its writes, and so for the limit to go.
	urbd config image set disk rbd_qos_write_bps_limit 1
	defer urbd config image set disk rbd_qos_write_bps_limit 0
	urbd snap create disk@s &
	caller=$!
	wait_until child_of "$caller"
	kill -KILL "$caller"
	urbd config image set disk rbd_qos_write_bps_limit 0
	wait_until process_gone "$keeper"
	is_thawed mnt
}

test_a_group_snapshot_freezes_each_filesystem_even_after_a_rename() {
	local image
	mount_image
	urbd create second --size 64M
	map_image second
	make_fs ext4 "$device"
	mount_on mnt2 "$device"
	echo unsynced >mnt2/file
	urbd rename second log
	urbd group create g
	urbd group image add g disk
	urbd group image add g log
	urbd group snap create g@s
	is_thawed mnt
	is_thawed mnt2
	for image in disk log; do
		map_image "$image@$(urbd snap ls --all "$image" --format json | jq -r '.[0].name')"
		assert_eq "$(debugfs -R 'cat file' "$device")" unsynced
	done
}

run_tests "$@"
