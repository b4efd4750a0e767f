#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A client that misbehaves gets an error or is dropped, and others go on.
# shellcheck source=selftests/nbd-lib.sh
. "${0%/*}/../nbd-lib.sh"

# good_client SIZE: writes and reads back with requests of that size.
good_client() {
	urbd create "good$1" --size 32M
	qio "$(nbd_uri "good$1")" "write -P 9 0 $1" "read -P 9 0 $1"
}

resident_mib() {
	awk '/^VmRSS/ { print int($2 / 1024) }' "/proc/$daemon_pid/status"
}

cpu_ticks() {
	awk '{ print $14 + $15 }' "/proc/$daemon_pid/stat"
}

has_no_clients() {
	[ "$(watchers disk length)" = 0 ]
}

test_nonsense_ends_the_connection() {
	serve_disk 1M
	assert_eq "$(replies data=100,65 end)" closed
	assert_eq "$(replies go=disk read=0,4K data=100,65 reply reply)" '0 closed'
	assert_eq "$(replies go=disk write=0,4294967295 reply)" closed
	good_client 1M
}

test_bad_requests_get_errors_and_change_nothing() {
	serve_disk 40M
	assert_eq "$(replies go=disk \
		read=40M,1 reply read=0,33M reply read=0,0 reply \
		write=39M,2M data=2M,1 reply write=0,33M data=33M,1 reply \
		write=18446744073709551615,2 data=2,1 reply \
		zero=1,40M reply trim=1,40M reply \
		command=99,0,0,1 reply command=1,128,0,4K data=4K,1 reply \
		command=7,0,0,4K reply read=0,4K reply)" \
		'22 22 22 28 22 28 28 22 22 22 22 0'
	assert_match "$(nbdinfo --map "$disk")" '^ *0 +41943040 +3 +hole,zero$'
}

test_a_half_received_write_is_never_applied() {
	local size
	serve_disk 32M
	for size in $((8 << 10)) $((2 << 20)) $((5 << 20)); do
		nbd-raw 1 go=disk "write=0,$size" "data=$((size - 1)),1" \
			half-close end
	done
	linger stalled 1 go=disk write=0,2M data=1500K,1
	qio "$disk" 'read -P 0 0 5M'
	stop_daemon
	start_daemon
	qio "$disk" 'read -P 0 0 5M'
}

test_an_image_that_shrinks_under_a_client_gives_errors() {
	serve_disk 8M
	nbd-raw 1 go=disk write=3M,2M data=1M,1 mark=started await=shrunk \
		data=1M,1 reply read=4M,1 reply zero=6M,1 reply read=0,4M reply >out &
	wait_until test -e started
	urbd resize disk --size 4M --allow-shrink
	touch shrunk
	wait $!
	assert_eq "$(paste -sd ' ' out)" '28 22 28 0'
	qio "$disk" 'read -P 0 0 4M'
}

test_a_paused_client_is_kept_and_delays_nobody() {
	local paused
	serve_disk 64M
	nbd-raw 1 go=disk times=100 read=0,1M mark=paused await=resume \
		times=100 reply >out &
	paused=$!
	wait_until test -e paused
	linger writer 1 go=disk write=0,32M data=4K,1
	good_client 1M
	touch resume
	wait "$paused"
	assert_eq "$(sort -u out)" 0
}

test_stalled_clients_give_way_when_memory_runs_out() {
	serve_disk 64M --image-shared
	linger readers 6 go=disk times=100 read=0,1M
	linger writers 6 go=disk write=0,1M data=4K,1
	linger long 1 go=disk write=0,32M data=4K,1
	good_client 4K
	good_client 4M &
	good_client 8M
	wait $!
	(($(watchers disk length) < 13))
}

test_memory_stays_bounded_under_clients_that_never_read() {
	local before
	serve_disk 64M
	before=$(resident_mib)
	# Together they ask for over 400 GiB.
	linger long 100 go=disk times=100 read=0,32M
	linger short 400 go=disk times=100 read=0,3M
	assert_eq "$(replies go=disk write=0,16K data=16K,1 reply read=0,16K reply)" '0 0'
	echo "$before MiB, then $(resident_mib) MiB"
	(($(resident_mib) - before < 80))
}

test_connections_past_the_limit_are_closed() {
	local first
	serve_disk 1M
	nbd-raw 1 go=disk mark=first await=full read=0,4K reply >out &
	first=$!
	wait_until test -e first
	linger many 511 go=disk
	assert_eq "$(<many.out)" ''
	assert_eq "$(replies go=disk)" refused
	touch full
	wait "$first"
	assert_eq "$(<out)" 0
	kill "$client"
	wait_until has_no_clients
	good_client 4K
}

test_silent_connections_keep_nobody_out_and_time_out() {
	serve_disk 1M
	nbd-raw 600 mark=connected end >out &
	wait_until test -e connected
	good_client 4K
	wait $!
	assert_eq "$(grep -c closed out)" 600
}

test_a_half_closed_client_gets_its_replies_without_a_busy_loop() {
	local before
	serve_disk 8M
	nbd-raw 1 go=disk times=8 read=0,1M half-close mark=paused await=resume \
		times=9 reply >out &
	wait_until test -e paused
	good_client 4K
	before=$(cpu_ticks)
	sleep 0.5
	(($(cpu_ticks) - before < 15))
	touch resume
	wait $!
	assert_eq "$(paste -sd ' ' out)" '0 0 0 0 0 0 0 0 closed'
}

test_no_client_keeps_the_daemon_from_stopping() {
	serve_disk 64M
	linger silent 1
	linger idle 1 go=disk
	linger reader 1 go=disk times=100 read=0,1M
	linger writer 1 go=disk write=0,1M data=4K,1
	stop_daemon
}

run_tests "$@"
