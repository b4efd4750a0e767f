#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Defragmentation through the real programs, also under load and kills.
# shellcheck source=selftests/nbd-lib.sh
. "${0%/*}/../nbd-lib.sh"

# churn OPTION...: writes checkable blocks at random, all over the image.
churn() {
	fio --name=churn --ioengine=nbd --uri="$disk" --rw=randwrite --bs=4k \
		--iodepth=16 --verify=crc32c --verify_state_save=0 "$@" >fio.out
}

moved() {
	urbd perf dump | jq .store.defrag_bytes
}

has_moved() {
	(($(moved) > 0))
}

test_it_reports_and_takes_no_more_space_than_before() {
	local before
	serve_disk 16M
	churn
	urbd snap create disk@kept --no-progress
	nbdcopy "$disk" kept
	churn --io_size=2M --randseed=2
	nbdcopy "$disk" now
	before=$(urbd df --format json | jq .data_bytes)
	assert_match "$(urbd defrag disk --no-progress 2>&1)" \
		'^moved 16 MiB; 16 MiB in [0-9]{2} pieces, from [0-9]{4}$'
	urbd defrag --format json | jq -e '.moved_bytes == 0 and .bad_bytes == 0 and
		.data_bytes == 16777216 and .pieces_before == .pieces_after'
	assert_eq "$(urbd df --format json | jq .data_bytes)" "$before"
	urbd export disk - | cmp - now
	urbd defrag --image disk --snap kept --format json | jq -e '.moved_bytes > 0'
	urbd export disk@kept - | cmp - kept
	refused "'rbd/missing'" urbd defrag missing
}

test_writes_and_kills_meanwhile_change_nothing() {
	local writer
	serve_disk 32M
	churn --loops=2 --randseed=3 &
	writer=$!
	while kill -0 "$writer" 2>/dev/null; do
		urbd defrag --no-progress >/dev/null
	done
	wait "$writer"
	churn --do_verify=0 --randseed=4
	nbdcopy "$disk" expected
	kill_daemon
	start_daemon
	urbd defrag &>/dev/null &
	wait_until has_moved
	kill_daemon
	urbd store check "$store"
	start_daemon
	urbd defrag --no-progress
	urbd export disk - | cmp - expected
}

test_an_idle_daemon_mends_what_was_read_in_order() {
	make_store
	start_daemon --set defrag_idle_ms=50
	urbd create disk --size 16M
	disk=$(nbd_uri disk)
	churn --do_verify=0
	assert_eq "$(moved)" 0
	nbdcopy "$disk" expected
	wait_until has_moved
	urbd export disk - | cmp - expected
}

run_tests "$@"
