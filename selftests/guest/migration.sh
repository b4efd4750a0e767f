#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A mapped device through a migration.
# shellcheck source=selftests/migration-lib.sh
. "${0%/*}/../migration-lib.sh"

test_a_device_keeps_its_layout_through_a_migration_and_a_restart() {
	serve_image --size 8M --object-size 64K --stripe-unit 4K --stripe-count 3
	head -c 8M /dev/urandom >model
	dd if=model of="$device" bs=1M count=4 oflag=direct status=none
	urbd migration prepare disk new --object-size 16K --stripe-unit 8K --stripe-count 2
	kill_daemon
	start_daemon
	dd if=model of="$device" bs=1M skip=4 seek=4 oflag=direct status=none
	dd if="$device" bs=1M iflag=direct status=none | cmp - model
	urbd export --no-progress new - | cmp - model
}

test_a_source_of_an_import_cannot_be_mounted() {
	local loop
	serve
	truncate --size 16M backing
	mkfs.ext4 -q backing
	[ -e /dev/loop-control ] || modprobe loop
	loop=$(losetup --find --show backing)
	defer losetup --detach "$loop"
	mount_on mnt "$loop"
	exits 16 'mounted or in use' urbd migration prepare --import-only "$loop" disk
	umount mnt
	urbd migration prepare --import-only "$loop" disk
	refused 'busy|mounted' mount "$loop" mnt
	migration execute disk
	holds disk backing
}

run_tests "$@"
