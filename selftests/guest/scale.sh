#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Huge devices, many devices, and a store that is larger than its filesystem.
# shellcheck source=selftests/lib-fs.sh
. "${0%/*}/../lib-fs.sh"

test_timeout=$(by_length 300 3000)

test_a_device_of_a_pebibyte_keeps_its_last_blocks() {
	local size=$((1 << 50))
	serve_image --size 1P
	assert_eq "$(blockdev --getsize64 "$device")" "$size"
	head -c 8K /dev/urandom >data
	dd if=data of="$device" bs=8K seek=$((size / 8192 - 1)) oflag=direct status=none
	blkdiscard -f --offset $((size - 4096 - (8 << 30))) --length 8G "$device"
	assert_eq "$(urbd diff disk --format json | jq -c 'map([.offset, .length])')" \
		"[[$((size - 4096)),4096]]"
	cmp -i "4096:$((size - 4096))" data "$device"
}

# timed LABEL COMMAND...: the time is only for the log.
timed() {
	local started=${EPOCHREALTIME/./}
	"${@:2}"
	echo "$1: $(((${EPOCHREALTIME/./} - started) / 1000)) ms" >&2
}

kernel_kib() {
	sync
	echo 3 >/proc/sys/vm/drop_caches
	awk '/^(SUnreclaim|VmallocUsed|Percpu):/ { sum += $2 } END { print sum }' /proc/meminfo
}

# map_up_to COUNT: adds to @devices.
map_up_to() {
	while ((${#devices[@]} < $1)); do
		urbd create "disk${#devices[@]}" --size 1G
		map_image "disk${#devices[@]}"
		devices+=("$device")
	done
}

# The pattern has no device's name in it, so each gets a job with its own.
write_to_all() {
	local jobs=() each
	for each in "${devices[@]}"; do
		jobs+=(--name="$each" --filename="$each"
			--verify_pattern="%o$(printf '0x%08x' "$SRANDOM")")
	done
	verifying_fio --iodepth=4 --size=512k --bsrange=4k-128k "${jobs[@]}"
}

all_have_requests() {
	local each reads writes
	for each in "${devices[@]}"; do
		read -r reads writes <"/sys/block/${each##*/}/inflight"
		((reads + writes)) || return
	done
}

# The daemon dies with requests of every device in its hands.
replace_daemon_under_load() {
	local load
	kill -STOP "$daemon_pid"
	write_to_all &
	load=$!
	until all_have_requests; do
		! process_gone "$load" || fail "fio ended without a daemon"
		sleep 1
	done
	kill_daemon
	timed "start with ${#devices[@]} devices" start_daemon
	wait "$load"
}

unmap_every_device() {
	local each
	for each in "${devices[@]}"; do
		urbd unmap "$each"
	done
}

if [ -n "${URBD_SOAK:-}" ]; then
	test_256_devices_are_served_across_kill_9() {
		local devices=() count before
		make_store 1G
		start_daemon
		map_up_to 1
		before=$(kernel_kib)
		for count in 26 256; do
			timed "create and map up to $count" map_up_to "$count"
			echo "kernel: $((($(kernel_kib) - before) / (count - 1))) KiB for each"
			grep VmRSS "/proc/$daemon_pid/status"
			timed showmapped urbd showmapped --format json >list
			assert_eq "$(jq 'map(.name) | unique | length' list)" "$count"
			replace_daemon_under_load
			timed 'snap create' urbd snap create "disk0@$count"
			timed metrics urbd metrics >/dev/null
			timed unmap urbd unmap "${devices[-1]}"
			timed map urbd map "disk$((count - 1))"
		done
		timed stop stop_daemon
		start_daemon
		timed 'unmap all' unmap_every_device
		assert_eq "$(urbd showmapped)" ''
		stop_daemon
		urbd store check "$store" --no-progress
	}

	test_a_sparse_store_loses_nothing_when_its_filesystem_fills() {
		modprobe loop
		truncate -s 256M small
		make_fs ext4 small
		mount_on mnt small
		fallocate -l 150M mnt/other
		store=$PWD/mnt/store
		urbd store create "$store" --sparse --size 1G
		start_daemon
		urbd create disk --size 1G
		map_image disk
		head -c 4M /dev/urandom >data
		dd if=data of="$device" bs=1M oflag=direct conv=fsync
		refused 'No space left|Input/output' \
			dd if=/dev/urandom of="$device" bs=1M seek=4 count=100 oflag=direct
		cmp -n 4M data "$device"
		kill_daemon
		rm mnt/other
		start_daemon
		cmp -n 4M data "$device"
		dd if=data of="$device" bs=1M seek=200 oflag=direct conv=fsync
		urbd unmap "$device"
		stop_daemon
		urbd store check "$store" --no-progress
	}
fi

run_tests "$@"
