#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Images as block devices, through the kernel's nbd driver.
# shellcheck source=selftests/nbd-lib.sh
. "${0%/*}/../nbd-lib.sh"

# map_disk [OPTION...]: sets $device.
map_disk() {
	device=$(urbd device map -t nbd disk "$@")
	defer urbd unmap -o force "$device"
}

write_block() {
	dd if=/dev/urandom of="$device" bs=4k count=1 oflag=direct status=none
}

in_flight() {
	local reads writes
	read -r reads writes <"/sys/block/${device##*/}/inflight"
	((reads + writes))
}

test_a_filesystem_keeps_its_files_and_blocks_unmapping() {
	serve_disk 64M --stripe-unit 16K --stripe-count 4
	map_disk
	assert_eq "$(urbd device list --format json | jq -c 'map([.name, .device])')" \
		"[[\"disk\",\"$device\"]]"
	mkfs.ext4 -q "$device"
	mkdir mnt
	mount "$device" mnt
	defer umount "$scratch/mnt"
	head -c 3M /dev/urandom | tee mnt/file >file
	refused "busy.*$scratch/mnt" urbd unmap disk
	umount mnt
	urbd unmap disk
	assert_eq "$(urbd device list)" ''

	map_disk --read-only
	assert_eq "$(blockdev --getro "$device")" 1
	mount -o ro "$device" mnt
	cmp file mnt/file
}

test_a_mapping_holds_the_lock_and_follows_resizes() {
	serve_disk 8M
	map_disk
	assert_eq "$(watchers disk 'map([.address, .lock_holder])')" \
		"[[\"$device\",true]]"
	refused 'holds the image.s lock' urbd bench disk --io-type write
	refused "$device holds" urbd device map -t nbd disk
	refused "$device" urbd rm disk

	urbd resize disk --size 5T
	assert_eq "$(blockdev --getsize64 "$device")" $((5 << 40))
	dd if=/dev/urandom of="$device" bs=4k count=1 seek=1G oflag=direct
	urbd resize disk --size 1M --allow-shrink
	assert_eq "$(blockdev --getsize64 "$device")" $((1 << 20))
	urbd unmap "$device"
	urbd rm disk
}

test_io_waits_for_the_next_daemon() {
	local sent queued
	serve_disk 8M
	map_disk
	head -c 2M /dev/urandom >data
	kill -STOP "$daemon_pid"
	dd if=data of="$device" bs=1M count=1 oflag=direct &
	sent=$!
	wait_until in_flight
	kill_daemon
	dd if=data of="$device" bs=1M skip=1 seek=1 oflag=direct &
	queued=$!
	start_daemon
	wait "$sent"
	wait "$queued"

	stop_daemon
	start_daemon
	refused 'holds the image.s lock' urbd bench disk --io-type write
	dd if="$device" bs=2M count=1 iflag=direct | cmp - data
}

test_a_busy_device_follows_resizes() {
	local size writer
	serve_disk 8M
	map_disk
	head -c 1M /dev/urandom >data
	until [ -e stop ]; do
		dd if=data of="$device" bs=64k oflag=direct,dsync status=none
	done &
	writer=$!
	# The module's device is told of each size at the same time.
	modprobe urbd
	defer urbd unmap "$(urbd map --read-only disk)"
	for size in {9..12}; do
		urbd resize disk --size "${size}M" --no-progress
		assert_eq "$(blockdev --getsize64 "$device")" $((size << 20))
	done
	touch stop
	wait "$writer"
	dd if="$device" bs=1M count=1 iflag=direct | cmp - data
}

test_a_daemon_that_cannot_reconnect_keeps_the_lock() {
	local write=(go=disk 'write=0,4K' 'data=4K,1' reply) files
	serve_disk 8M
	map_disk
	kill_daemon
	setpriv --bounding-set -sys_admin urbdd --store "$store" --daemon
	daemon_pid=$(<"$URBD_RUN_DIR/urbdd.pid")
	urbd resize disk --size 9M --no-progress
	assert_eq "$(replies "${write[@]}")" 1

	files=$(prlimit --pid "$daemon_pid" --nofile --noheadings --raw -o SOFT)
	prlimit --pid "$daemon_pid" --nofile=0:
	sleep 1.5
	prlimit --pid "$daemon_pid" --nofile="$files:"
	assert_eq "$(replies "${write[@]}")" 1

	urbd unmap "$device"
	assert_eq "$(replies "${write[@]}")" 0
}

# The write waits in the socket, behind reads whose replies are never taken.
test_a_stopping_daemon_lets_nobody_write_under_a_device() {
	serve_disk 8M
	map_disk
	linger writer 1 go=disk times=3 read=0,4M write=0,4K data=4K,1
	kill -TERM "$daemon_pid"
	sleep 0.3
	kill "$client"
	wait_until process_gone "$daemon_pid"
	start_daemon
	dd if="$device" bs=4k count=1 iflag=direct | cmp -n 4096 - /dev/zero
}

test_with_no_daemon_a_timeout_or_a_forced_unmap_fails_io() {
	local waiting
	serve_disk 8M --image-shared
	map_disk -o timeout=1
	waiting=$(urbd device map -t nbd disk)
	defer urbd unmap -o force "$waiting"
	kill_daemon
	refused 'Input/output error' write_block

	device=$waiting
	exec 3<"$device"
	refused 'Input/output error' write_block 3<&- &
	refused 'busy' urbd unmap "$device" 3<&-
	urbd unmap -o force "$device"
	wait $!
}

run_tests "$@"
