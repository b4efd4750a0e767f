#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Devices whose daemon is slow, stopped, frozen or gone.
# shellcheck source=selftests/lib.sh
. "${0%/*}/../lib.sh"
# shellcheck source=selftests/module-lib.sh
. "${0%/*}/../module-lib.sh"

read_block() {
	dd if="$1" of=/dev/null bs=4K count=1 iflag=direct status=none
}

# As when shutdown stops the daemon first: neither waits for the other.
test_an_unmount_waits_for_the_next_daemon_and_loses_nothing() {
	serve disk
	mount_new "$(urbd map disk)"
	head -c 1M /dev/urandom | tee data >mnt/file
	stop_daemon
	umount mnt &
	wait_until io_waits urbd0
	in_state urbd0 waiting

	start_daemon
	in_state urbd0 attached
	wait "$!"
	refused urbd0 urbd rm --no-progress disk
	refused 'exclusive lock' urbd map disk
	mount -o ro /dev/urbd0 mnt
	cmp data mnt/file
}

test_a_forced_unmap_needs_no_daemon_and_ends_an_unmount() {
	serve disk
	mount_new "$(urbd map disk)"
	kill_daemon
	read_block /dev/urbd0 2>errors &
	local reader=$!
	wait_until io_waits urbd0
	umount mnt &
	refused 'is busy' urbd unmap disk

	urbd unmap -o force disk
	wait "$!"
	wait "$reader" || true
	assert_match "$(<errors)" 'Input/output error'
	wait_until rmmod urbd
}

test_the_daemon_never_waits_for_reclaim_through_its_own_devices() {
	local pf_memalloc_noio=0x80000 pid stat flags
	serve disk
	pid=$(<"$URBD_RUN_DIR/urbdd.pid")
	for stat in "/proc/$pid/task"/*/stat; do
		read -r _ _ _ _ _ _ flags _ < <(sed 's/.*) //' "$stat")
		((flags & pf_memalloc_noio)) || fail "$stat has the flags $flags"
	done
	assert_match "$(grep VmLck "/proc/$pid/status")" '[1-9][0-9]{3} kB'
}

# The last close of a device writes its cache back, and waits for that.
test_the_daemon_never_closes_a_file_for_a_reader_that_has_let_go() {
	local writer
	serve disk
	urbd map disk
	head -c 8K /dev/urandom >data
	kill -STOP "$daemon_pid"
	exec {writer}>/dev/urbd0
	dd if=data bs=8K seek=1 status=none >&"$writer"
	abandon-read /dev/urbd0 >progress {writer}>&- &
	wait_until grep -q closed progress
	exec {writer}>&-

	kill -CONT "$daemon_pid"
	wait "$!"
	dd if=/dev/urbd0 bs=8K skip=1 count=1 iflag=direct status=none | cmp data
}

test_a_timeout_counts_only_time_without_a_daemon() {
	serve disk
	urbd map disk -o timeout=1
	echo 100 >/sys/block/urbd0/queue/io_timeout
	kill -STOP "$daemon_pid"
	read_block /dev/urbd0 &
	wait_until io_waits urbd0
	sleep 1.5
	kill -CONT "$daemon_pid"
	wait "$!"

	kill_daemon
	refused 'Input/output error' read_block /dev/urbd0
	in_state urbd0 failing
	start_daemon
	read_block /dev/urbd0
}

test_a_daemon_leaves_the_devices_of_other_stores_alone() {
	serve disk
	urbd map disk
	head -c 4K /dev/urandom | tee data >/dev/urbd0
	kill_daemon
	read_block /dev/urbd0 &

	other() { URBD_RUN_DIR=$scratch/other "$@"; }
	urbd store create store2 --size 256M
	other urbdd --store store2 --daemon >>"$daemon_log" 2>&1
	defer kill -KILL "$(<other/urbdd.pid)"
	other urbd create disk --size 16M
	assert_eq "$(other urbd map disk)" /dev/urbd1
	in_state urbd0 waiting
	io_waits urbd0

	start_daemon
	wait "$!"
	cmp -n 4K data /dev/urbd0
	stop_daemon
	cmp -n 4K /dev/zero /dev/urbd1
}

test_suspend_finishes_while_io_flows() {
	local failed readers=()
	serve
	urbd map null:1000T
	# Each read needs the daemon many times, and cannot be frozen meanwhile.
	for _ in 1 2; do
		dd if=/dev/urbd0 of=/dev/null bs=64M iflag=direct status=none &
		readers+=("$!")
	done
	defer kill "${readers[@]}"
	echo freezer >/sys/power/pm_test
	defer sh -c 'echo none >/sys/power/pm_test'
	echo 0 | tee /sys/module/suspend/parameters/pm_test_delay /sys/power/sync_on_suspend
	failed=$(</sys/power/suspend_stats/fail)
	for _ in 1 2; do
		wait_until io_waits urbd0
		echo freeze >/sys/power/state
	done
	assert_eq "$(</sys/power/suspend_stats/fail)" "$failed"
	kill -0 "${readers[@]}"
}

run_tests "$@"
