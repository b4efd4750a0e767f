#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# urbd bench does the I/O that it is asked for, and reports it.
# shellcheck source=selftests/nbd-lib.sh
. "${0%/*}/../nbd-lib.sh"

data_bytes() {
	nbdinfo --map --json "$disk" | jq '[.[] | select(.type == 0).length] | add'
}

test_sequential_writes_cover_the_image_and_reads_change_nothing() {
	serve_disk 4M
	urbd bench disk --io-type read --io-total 8M
	assert_eq "$(data_bytes)" null
	urbd bench disk --io-type write --io-total 1M --io-pattern full-seq
	assert_match "$(nbdinfo --map "$disk")" '^ *0 +1048576 +0 +data'
	urbd bench disk --io-type write --io-total 4M --io-size 8K >out
	assert_eq "$(data_bytes)" $((4 << 20))
	assert_match "$(<out)" 'elapsed: .* ops: 512 .*p99: '
}

test_json_has_the_mix_and_ordered_percentiles() {
	serve_disk 4M
	urbd bench disk --io-type readwrite --rw-mix-read 80 --io-pattern RAND \
		--io-size 1K --io-total 2000K --io-threads 100 --format json |
		jq -e '.ops == 2000 and .read_ops + .write_ops == 2000 and
			.read_ops > 1400 and .read_ops < 1800 and
			.bytes == 2048000 and .io_pattern == "rand" and
			(.latency_ns | [.min, .p50, .p90, .p99, ."p99.9", .max] |
				.[0] > 0 and . == sort)'
}

test_bad_arguments_name_the_cause() {
	local read=(urbd bench disk --io-type read)
	serve_disk 1M
	refused 'give --io-type' urbd bench disk
	refused 'io-pattern must' "${read[@]}" --io-pattern zigzag
	refused 'larger than the image' "${read[@]}" --io-size 2M
	refused 'io-size must' "${read[@]}" --io-size 0
	refused 'io-threads must' "${read[@]}" --io-threads 0
	refused 'needs --io-type readwrite' "${read[@]}" --rw-mix-read 5
	refused 'between 0 and 100' urbd bench disk --io-type rw --rw-mix-read 101
	refused "'rbd/missing'" urbd bench missing --io-type read
	assert_eq "$status" 2
	urbd snap create disk@s --no-progress
	refused 'is read-only' urbd bench disk@s --io-type write
	linger writer 1 go=disk zero=0,1 reply
	refused 'holds the image.s lock' urbd bench disk --io-type write
	stop_daemon
	refused 'no daemon' "${read[@]}"
}

test_it_shows_progress_and_reports_when_interrupted() {
	local status=0
	serve_disk 1M
	urbd bench disk --io-type read --io-total 1P --format json >out 2>err &
	wait_until grep -qs ops/s err
	kill -INT $!
	wait $! || status=$?
	assert_eq "$status" 4
	jq -e '.ops > 0' out
}

test_it_fails_when_the_daemon_dies() {
	local status=0
	serve_disk 1M
	urbd bench disk --io-type read --io-total 1P 2>err &
	wait_until grep -qs ops/s err
	kill_daemon
	wait $! || status=$?
	((status > 0 && status < 126))
	grep 'closed the connection' err
}

run_tests "$@"
