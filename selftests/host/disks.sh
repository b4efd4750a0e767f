#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The settings for the store's disk, and the daemon without io_uring.
# shellcheck source=selftests/disk-lib.sh
. "${0%/*}/../disk-lib.sh"

all_of_io_uring=io_uring_setup,io_uring_enter,io_uring_register

# serve [URBDD_OPTION...]: serves the image "disk", and sets $disk.
serve() {
	make_store 256M
	start_daemon "$@"
	urbd create disk --size 32M
	disk=$(nbd_uri disk)
}

# Has later daemons start under a seccomp filter.
filter() {
	filter=("$@")
	# shellcheck disable=SC2317 # start_daemon calls it
	urbdd() {
		forbid "${filter[@]}" urbdd "$@"
	}
}

# verify_load [FIO_OPTION...]
verify_load() {
	fio --name=load --ioengine=nbd --uri="$disk" --size=4M --rw=randwrite \
		--bsrange=4k-128k --iodepth=32 --verify=crc32c --fsync=20 \
		--verify_state_save=0 "$@"
}

# survives_a_kill [URBDD_OPTION...]
survives_a_kill() {
	verify_load
	kill_daemon
	start_daemon "$@"
	verify_load --verify_only
}

assert_libaio() {
	has_descriptor eventpoll
	! has_descriptor io_uring || fail "it has a ring"
	grep -qF '[aio]' "/proc/$daemon_pid/maps"
}

test_io_uring_is_the_default() {
	serve
	has_descriptor io_uring
	! has_sqpoll_thread || fail "it polls"
	! grep -F '[aio]' "/proc/$daemon_pid/maps" || fail "it uses libaio"
}

test_where_io_uring_is_forbidden_libaio_takes_over() {
	filter "$all_of_io_uring" refuse
	serve
	assert_eq "$(grep -c 'cannot use io_uring.*libaio' "$daemon_log")" 1
	assert_libaio
	survives_a_kill
	urbd snap create disk@s
	urbd export disk@s copy
	qemu-img compare -f raw -F raw copy "$disk"
}

test_a_ring_that_may_not_be_entered_counts_as_forbidden() {
	filter io_uring_enter refuse
	serve
	assert_libaio
	qio "$disk" 'write -P 7 0 1M' 'read -P 7 0 1M'
}

test_bdev_ioring_off_never_calls_io_uring() {
	filter "$all_of_io_uring" kill
	serve --set bdev_ioring=false
	assert_libaio
	qio "$disk" 'write -P 7 0 1M' flush 'read -P 7 0 1M'
	assert_eq "$(<"$daemon_log")" ''
}

test_with_neither_the_daemon_says_what_to_allow() {
	make_store 256M
	refused 'cannot use libaio.*allow io_uring or libaio' \
		forbid "$all_of_io_uring,io_setup" refuse urbdd --store "$store"
}

test_a_passing_eagain_only_delays_a_write() {
	serve --set bdev_ioring=false
	trace -e trace=io_submit -e inject=io_submit:error=EAGAIN:when=1..6
	qio "$disk" 'write -P 7 0 1M' 'read -P 7 0 1M'
	assert_eq "$(counter device.submit_retries)" 6
}

# A read of these takes eight requests to the disk, all at once.
# Too far apart on the device to be read as one.
scatter_blocks() {
	local block writes=()
	for block in {7..0}; do
		writes+=("write -P 7 $((4 * block))k 4k" "write -P 8 $((64 + 64 * block))k 64k")
	done
	qio "$disk" "${writes[@]}"
}

test_queue_depth_bounds_the_requests_in_flight() {
	local waits
	serve
	scatter_blocks
	qio "$disk" 'read -P 7 0 32k'
	assert_eq "$(counter device.queue_full)" 0
	for ioring in true false; do
		stop_daemon
		start_daemon --set bdev_aio_max_queue_depth=3 --set "bdev_ioring=$ioring"
		waits=$(counter device.queue_full)
		qio "$disk" 'read -P 7 0 32k'
		assert_eq "$(counter device.queue_full)" $((waits + 5))
	done
	trace -e trace=io_submit
	qio "$disk" 'read -P 7 0 32k'
	untrace
	assert_eq "$(sed -n 's/.*io_submit.* = //p' calls | sort -n | tail -n 1)" 3
}

# The kernel leaves these lines out while the ring is locked, and a client's
# descriptor may close after the glob has seen it.
sqpoll_has_submitted() {
	awk '$1 == "SqHead:" { head = $2 } $1 == "SqThread:" && $2 > 0 { taken += head }
		END { exit !taken }' "/proc/$daemon_pid"/fdinfo/*
}

test_sqpoll_submits_through_a_kernel_thread() {
	local options=(--set bdev_ioring_sqthread_poll=true --set bdev_aio_max_queue_depth=4)
	serve "${options[@]}"
	survives_a_kill "${options[@]}"
	has_sqpoll_thread
	wait_until sqpoll_has_submitted
}

store_mib() {
	echo $(($(stat -c %b "$store") / 2048))
}

has_shrunk_to() {
	(($(store_mib) <= $1))
}

# free_mib N: writes so much and discards it, after a MiB that stays.
free_mib() {
	qio "$disk" "write -P 7 0 $(($1 + 1))M" "discard 1M $1M"
	urbd df
}

test_freed_space_goes_back_to_the_filesystem_only_if_asked() {
	local full
	serve
	free_mib 20
	stop_daemon
	full=$(store_mib)
	((full >= 256))
	start_daemon --set bdev_enable_discard=true
	free_mib 20
	wait_until has_shrunk_to $((full - 19))
	(($(counter device.discard_bytes) > 0))
	qio "$disk" 'read -P 7 0 1M' 'read -P 0 1M 20M'
	survives_a_kill --set bdev_enable_discard=true
}

# F_GET_RW_HINT gives 0 for none, 2 for short, 3 for medium and 4 for long.
hints() {
	python3 -c 'import fcntl, struct, sys
print(*(struct.unpack("Q", fcntl.fcntl(open(path), 1035, bytes(8)))[0]
        for path in sys.argv[1:]))' "$@"
}

test_each_device_is_told_how_long_its_contents_live() {
	truncate -s 64M db wal
	urbd store create "$store" --size 256M --db db --wal wal
	start_daemon
	assert_eq "$(hints "$store" db wal)" '4 3 2'
	stop_daemon
	start_daemon --set bdev_write_hints=false
	assert_eq "$(hints "$store" db wal)" '0 0 0'
}

test_nbd_payloads_are_not_copied_and_are_hashed_once() {
	serve
	verify_load
	verify_load --rw=randrw --bsrange=4k-64k --verify=0 --fsync=3
	assert_no_waste
	qio "$disk" 'write 512 1k'
	assert_eq "$(counter store.copied_bytes)" 1024
}

run_tests "$@"
