#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A store that is full, grows, moves or is damaged.

# shellcheck source=selftests/lib.sh
. "${0%/*}/../lib.sh"
# shellcheck source=selftests/store-lib.sh
. "${0%/*}/../store-lib.sh"

avail() {
	field .avail_bytes df
}

alarms() {
	field '[.status, .checks[].code] | join(" ")' health
}

# fill SPEC MIB_OFFSET: writes the byte 1 from there until nothing more fits.
fill() {
	local bulk=$((($(avail) >> 20) - 1)) commands=() i
	image_io "$1" "write -P 1 $2M ${bulk}M"
	for ((i = 0; i < 1024; i++)); do
		commands+=("write -q -P 1 $((($2 + bulk) * 1024 + 4 * i))k 4k")
	done
	refused 'No space left' image_io "$1" "${commands[@]}"
	assert_eq "$(avail)" 0
}

file_mib() {
	du -m "$store" | cut -f1
}

test_a_sparse_store_takes_room_only_as_it_is_written() {
	truncate -s 8T "$store"
	refused 'no room for .* --sparse' urbd store create "$store"
	refused 'to 256 TiB' urbd store create "$store" --sparse --size 257T
	rm "$store"
	urbd store create "$store" --sparse --size 2T
	start_daemon
	urbd create a -s 1P
	image_io a 'write -P 1 1023T 1M'
	refused 'at most 256 TiB' urbd store grow --size 257T
	urbd store grow --size 4T
	assert_eq "$(field .total_bytes df)" $((4 << 40))
	crash_and_restart
	has_byte a 1 1023T 1M
	(($(file_mib) < 256))
}

test_health_warns_of_a_full_filesystem_under_a_sparse_store() {
	local other
	mkdir small
	# shellcheck disable=SC2016 # the inner shell expands it
	unshare --map-root-user --mount sh -c 'mount -t tmpfs -o size=128M none small &&
		urbd store create "$0" --sparse --size 1G && exec urbdd --store "$0" --daemon' \
		"$PWD/small/store"
	daemon_pid=$(<"$URBD_RUN_DIR/urbdd.pid")
	other=/proc/$daemon_pid/root$PWD/small/other
	assert_eq "$(urbd health)" HEALTH_OK
	fallocate -l "$(($(stat -fc '%a * %S' "${other%/*}") - (16 << 20)))" "$other"
	wait_until health_has 'HEALTH_WARN.FILESYSTEM_NEARFULL: .*/small/store .* MiB left'
	rm "$other"
	assert_eq "$(urbd health)" HEALTH_OK
}

test_df_adds_up_and_removal_gives_everything_back() {
	local empty
	serve 256M
	empty=$(avail)
	urbd create a -s 1G
	urbd create b -s 1T --object-size 64K --stripe-unit 4K --stripe-count 7
	image_io a 'write -P 1 0 60M' 'write -P 2 0 30M'
	image_io b 'write -P 3 500G 40M'
	assert_eq "$(field '[.total_bytes, .data_bytes,
		.total_bytes - .used_bytes - .avail_bytes,
		.used_bytes - .data_bytes - .metadata_bytes - .reserve_bytes]' df)" \
		"[$((256 << 20)),$((100 << 20)),0,0]"
	assert_match "$(urbd df)" 'SIZE +USED +AVAIL +%USED +DATA.*256 MiB.* 100 MiB'
	urbd rm a
	urbd rm b
	assert_eq "$(field .data_bytes df)" 0
	(($(avail) * 100 >= empty * 98))
}

test_health_warns_from_85_percent() {
	local below
	serve 256M
	urbd create a -s 1G
	below=$((((256 << 20) * 85 / 100 - $(field .used_bytes df)) >> 20))
	image_io a "write -P 1 0 ${below}M" 'write -P 2 0 20M'
	assert_eq "$(urbd health)" HEALTH_OK
	image_io a 'write -P 1 900M 1M'
	assert_match "$(urbd health)" 'HEALTH_WARN.STORE_NEARFULL: the store .*/store is 85% full'
}

test_a_full_store_starts_reads_overwrites_discards_and_deletes() {
	local empty
	serve 256M
	empty=$(avail)
	urbd create a -s 1G
	urbd create b -s 4
	image_io b 'write -P 2 0 4M'
	fill a 0
	assert_eq "$(alarms)" 'HEALTH_ERR STORE_FULL'
	kill_daemon
	start_daemon
	refused 'No space left' image_io a 'write -P 1 900M 4k'
	image_io a 'read -P 1 0 150M' 'write -P 3 0 40M' 'write -P 4 512 512' \
		'read -P 4 512 512' 'read -P 3 1k 39M'
	stop_daemon
	start_daemon
	assert_eq "$(avail)" 0
	urbd resize b -s 4095K --allow-shrink
	urbd resize b -s 8
	image_io b 'read -P 2 0 4095K' 'read -P 0 4095K 4097K'
	image_io a 'discard 0 1M' 'write -P 5 900M 1M' 'read -P 5 900M 1M'
	assert_eq "$(avail)" 0
	urbd rm a
	urbd rm b
	(($(avail) * 100 >= empty * 98))
	assert_eq "$(alarms)" HEALTH_OK
	stop_daemon
	urbd store check "$store"
}

test_a_full_store_grows_while_it_serves() {
	serve 256M
	urbd create a -s 1G
	fill a 0
	hold_open a 'read 0 4k'
	exits 22 'cannot shrink' urbd store grow --size 255M
	exits 2 'the daemon does not serve' urbd store grow . --size 1G
	urbd store grow --size 400M
	image_io a 'write -P 2 500M 100M'
	truncate -s 512M "$store"
	urbd store grow
	kill_daemon
	start_daemon
	assert_eq "$(field .total_bytes df)" $((512 << 20))
	image_io a 'read -P 1 0 150M' 'read -P 2 500M 100M'
}

test_a_copy_of_the_store_opens_elsewhere() {
	serve 256M
	head -c 9M /dev/urandom >data
	urbd create a -s 9
	nbdcopy data "$(nbd_uri a)"
	kill_daemon
	mkdir elsewhere
	cp "$store" elsewhere/copy
	rm "$store"
	store=elsewhere/copy
	start_daemon
	nbdcopy "$(nbd_uri a)" - | cmp - data
}

test_a_flipped_bit_costs_one_block_until_it_is_rewritten() {
	serve 256M
	urbd create a -s 8 --object-size 1M --stripe-unit 64K --stripe-count 3
	urbd create b -s 8
	echo 'marked block' >mark
	image_io a 'write -P 1 0 8M' 'write -s mark 1000k 13'
	image_io b 'write -P 2 0 1M'
	stop_daemon
	flip_marked 'marked block'
	start_daemon
	refused 'Input/output error' image_io a 'read 1003k 512'
	image_io a 'read -P 1 0 1000k' 'read -P 1 1004k 7188k'
	assert_match "$(alarms)" '^HEALTH_ERR BAD_BLOCKS READ_RETRIES$'
	exits 5 'rbd/a: offset 1024000: 4096 bytes are damaged.checked 9 MiB in 2 images' urbd scrub
	assert_eq "$(field '.errors' scrub a || true)" \
		'[{"image":"rbd/a","kind":"data","offset":1024000,"length":4096}]'
	assert_eq "$(urbd scrub b --no-progress 2>&1)" 'checked 1 MiB in 1 image: 0 B damaged'
	image_io a 'write -P 3 1000k 4k' 'read -P 3 1000k 4k'
	urbd scrub
	assert_eq "$(alarms)" HEALTH_OK
}

test_store_check_finds_and_mends_a_damaged_superblock() {
	serve 256M
	urbd create a -s 8
	image_io a 'write -P 1 0 8M'
	exits 16 "in use by .*$daemon_pid" urbd store check "$store"
	stop_daemon
	assert_eq "$(urbd store check "$store" --no-progress 2>&1)" 'no faults'
	dd if=/dev/zero of="$store" bs=4k count=1 conv=notrunc,fsync status=none
	exits 117 'superblock.*faults: 1 found.*--repair' urbd store check "$store"
	exits 22 'needs --repair' urbd store check "$store" --drop-log-tail
	assert_match "$(urbd store check "$store" --repair)" '1 found, 0 left'
	assert_eq "$(urbd store check "$store")" 'no faults'
	start_daemon
	image_io a 'read -P 1 0 8M'
	head -c 3M /dev/urandom >file
	refused 'not a urbd store' urbd store check file --repair
}

run_tests "$@"
