#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The pool option csum_type.
# shellcheck source=selftests/disk-lib.sh
. "${0%/*}/../disk-lib.sh"
# shellcheck source=selftests/store-lib.sh
. "${0%/*}/../store-lib.sh"

types=(xxh3 crc32c crc32c_16 crc32c_8 xxhash32 xxhash64)

# Blocks hashed with XXH3, crc32c, xxHash32 and xxHash64.
hashed() {
	urbd perf dump | jq -r '.store |
		"\(.xxh3_blocks) \(.crc32c_blocks) \(.xxhash32_blocks) \(.xxhash64_blocks)"'
}

# assert_hashes COUNTS COMMAND...
assert_hashes() {
	local before after i counts=()
	read -ra before < <(hashed)
	"${@:2}"
	read -ra after < <(hashed)
	for i in "${!after[@]}"; do
		counts+=($((after[i] - before[i])))
	done
	assert_eq "${counts[*]}" "$1"
}

test_a_write_uses_its_pools_type_and_a_read_the_blocks() {
	local writes=('2 0 0 0' '2 2 0 0' '2 2 0 0' '2 2 0 0' '2 0 2 0' '0 0 0 2') i
	serve_disk 8M
	for i in "${!types[@]}"; do
		urbd config pool set rbd csum_type "${types[i]}"
		assert_hashes "${writes[i]}" qio "$disk" "write -P 7 $((8 * i))k 8k"
	done
	assert_hashes '2 6 2 2' qio "$disk" 'read -P 7 0 48k'
}

test_the_type_is_one_pools_and_outlives_the_daemon() {
	serve_disk 8M
	urbd pool init other
	urbd create other/disk --size 8M
	urbd config pool set other csum_type XXHash64
	kill_daemon
	start_daemon
	assert_hashes '1 0 0 0' qio "$disk" 'write 0 4k'
	assert_hashes '0 0 0 1' qio "$(nbd_uri other/disk)" 'write 0 4k'
	refused "'none' is not one of xxh3, crc32c," urbd config pool set rbd csum_type none
	refused 'config pool' urbd config image set disk csum_type crc32c
}

test_earlier_types_stay_readable_through_replay_merges_scrub_and_check() {
	local i reads=()
	serve_disk 8M
	for i in "${!types[@]}"; do
		urbd config pool set rbd csum_type "${types[i]}"
		urbd snap create "disk@$i"
		qio "$disk" "write -P $((i + 1)) $((64 * i))k 128k"
		reads+=("read -P $((i + 1)) $((64 * i))k 64k")
	done
	kill_daemon
	start_daemon
	qio "$disk" "${reads[@]}"
	urbd snap purge disk
	wait_until merged
	qio "$disk" "${reads[@]}"
	urbd scrub
	stop_daemon
	urbd store check "$store"
}

merged() {
	[ "$(field .data_bytes df)" = $((7 * 64 * 1024)) ]
}

test_scrub_finds_damage_under_an_earlier_type() {
	serve_disk 8M
	urbd config pool set rbd csum_type crc32c_16
	printf '%-4096s' marked-block >block
	qio "$disk" 'write -s block 0 4k'
	urbd config pool set rbd csum_type xxh3
	stop_daemon
	flip_marked marked-block
	start_daemon
	refused disk urbd scrub
}

test_flatten_hashes_each_block_once_with_each_function() {
	serve_disk 8M
	qio "$disk" 'write -P 7 0 64k'
	urbd snap create disk@s
	urbd clone disk@s copy --rbd-default-clone-format 2
	urbd config pool set rbd csum_type crc32c
	assert_hashes '16 16 0 0' urbd flatten copy
	assert_hashes '0 16 0 0' qio "$(nbd_uri copy)" 'read -P 7 0 64k'
}

run_tests "$@"
