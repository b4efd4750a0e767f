#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# An image has one writer: the process that wrote first, until it leaves.
# shellcheck source=selftests/nbd-lib.sh
. "${0%/*}/../nbd-lib.sh"

write=('write=0,4K' 'data=4K,1' reply)

test_others_may_read_but_not_write() {
	serve_disk 1M
	linger reader 1 go=disk read=0,4K reply
	linger writer 1 go=disk "${write[@]}"
	assert_eq "$(<writer.out)" 0
	assert_eq "$(replies go=disk write=0,4K data=4K,2 reply zero=0,1 reply \
		trim=0,4K reply read=0,4K reply flush reply)" '1 1 1 0 0'
	refused 'not permitted' qio "$disk" 'write 0 1M'
	qio "$disk" 'read -P 1 0 4K'
	assert_eq "$(watchers disk length)" 2
	assert_eq "$(watchers disk 'map(select(.lock_holder).client)')" "[$client]"
}

test_the_connections_of_one_process_are_one_writer() {
	serve_disk 1M
	assert_eq "$(nbd-raw 3 go=disk "${write[@]}" | paste -sd ' ')" '0 0 0'
}

test_a_shared_image_has_many_writers() {
	serve_disk 1M --image-shared
	linger writer 1 go=disk "${write[@]}"
	qio "$disk" 'write -P 2 4K 4K' 'read -P 1 0 4K'
}

test_a_killed_writer_frees_the_lock() {
	serve_disk 1M
	linger writer 1 go=disk "${write[@]}" times=200 read=0,1M
	kill -KILL "$client"
	wait "$client" || true
	qio "$disk" 'write 0 4K'
}

# The daemon is held still so that it sees the second writer's request while the
# first one's are still in the socket.
test_an_exited_writer_is_finished_first_and_causes_no_refusal() {
	local first second
	serve_disk 64M
	nbd-raw 1 go=disk "${write[@]}" mark=locked await=held \
		times=150 read=0,1M write=8K,4K data=4K,1 write=16K,4K data=4K,1 &
	first=$!
	nbd-raw 1 go=disk mark=open await=exited write=8K,4K data=4K,2 \
		mark=sent reply >second.out &
	second=$!
	wait_until test -e locked -a -e open
	kill -STOP "$daemon_pid"
	defer kill -CONT "$daemon_pid"
	touch held
	wait "$first"
	touch exited
	wait_until test -e sent
	kill -CONT "$daemon_pid"
	wait "$second"
	assert_eq "$(<second.out)" 0
	qio "$disk" 'read -P 2 8K 4K' 'read -P 1 16K 4K'
}

# Each write of 32 MiB needs all the memory that there is for long requests.
test_a_write_waits_for_an_exited_holder_that_waits_for_memory() {
	local holder second
	serve_disk 32M
	urbd create other --size 32M
	linger hog 1 go=other write=0,32M data=1M,1
	nbd-raw 1 go=disk "${write[@]}" \
		write=8K,4K data=4K,1 write=0,8M data=4K,1 &
	holder=$!
	nbd-raw 1 go=disk await=exited write=16K,32752K mark=sent \
		data=32752K,2 reply >second.out &
	second=$!
	wait "$holder"
	touch exited
	wait_until test -e sent
	kill "$client"
	wait "$second"
	assert_eq "$(<second.out)" 0
	qio "$disk" 'read -P 1 8K 4K' 'read -P 2 16K 8M'
}

test_a_write_begun_under_a_holder_that_then_exits_blocks_nobody() {
	local holder second
	serve_disk 32M
	nbd-raw 1 go=disk "${write[@]}" mark=locked await=begun \
		write=0,8M data=4K,1 &
	holder=$!
	wait_until test -e locked
	nbd-raw 1 go=disk write=0,32M data=31M,2 mark=begun await=exited \
		data=1M,2 reply >second.out &
	second=$!
	wait "$holder"
	touch exited
	wait "$second"
	assert_eq "$(<second.out)" 1
	qio "$disk" 'read -P 0 4K 8M' 'write 0 4K'
}

test_a_write_begun_before_the_lock_was_turned_on_blocks_nobody() {
	local first
	serve_disk 32M --image-shared
	nbd-raw 1 go=disk write=0,32M data=31M,2 mark=begun await=exited \
		data=1M,2 reply &
	first=$!
	wait_until test -e begun
	urbd feature enable disk exclusive-lock
	nbd-raw 1 go=disk "${write[@]}" write=0,8M data=4K,1
	touch exited
	wait "$first"
	qio "$disk" 'write 0 8M'
}

test_an_image_can_be_removed_as_soon_as_its_client_has_exited() {
	serve_disk 64M
	linger reader 1 go=disk
	refused 'NBD client' urbd rm disk
	kill "$client"
	wait "$client" || true
	nbd-raw 1 go=disk times=100 read=0,4M
	urbd rm disk
}

run_tests "$@"
