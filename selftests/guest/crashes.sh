#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A killed daemon and a damaged store, as seen through /dev/urbdN.
# shellcheck source=selftests/lib-fs.sh
. "${0%/*}/../lib-fs.sh"

test_timeout=$(by_length 300 3000)

test_synced_files_survive_kill_9_and_a_forced_unmap() {
	serve_image --size 1G
	make_fs ext4 "$device"
	mount_on mnt "$device"
	write_files mnt
	sync -f mnt
	kill_daemon
	urbd unmap -o force "$device"
	umount mnt

	start_daemon
	map_image disk
	mount_on mnt "$device"
	verify_files mnt
	umount mnt
	check_fs ext4 "$device"
}

verify_until_stopped() {
	until [ -e stop ]; do
		verifying_fio --name=load --filename="$device" --size=16M \
			--bsrange=512-32k
	done
}

# is_busy PID COUNT: fails the test if the load has ended.
is_busy() {
	! process_gone "$1" || fail "fio saw an error"
	has_written "$device" "$2"
}

# fio never flushes here: a completed write must outlive the daemon anyway.
test_a_verifying_fio_sees_no_error_across_kill_9() {
	local load round rounds
	rounds=$(by_length 5 100)
	serve_image --size 64M
	verify_until_stopped &
	load=$!
	for ((round = 1; round <= rounds; round++)); do
		wait_until is_busy "$load" $(($(writes_done "$device") + 50 + RANDOM % 300))
		kill_daemon
		start_daemon
	done
	touch stop
	wait "$load"
	echo "$rounds kills, $(writes_done "$device") writes"
}

# flip_a_bit_of TEXT: damages the store where TEXT first occurs.
flip_a_bit_of() {
	python3 -IS - "$store" "$1" <<-'END'
		import mmap, os, sys
		store = mmap.mmap(os.open(sys.argv[1], os.O_RDWR), 0)
		offset = store.find(sys.argv[2].encode())
		assert offset >= 0
		store[offset] ^= 1
		store.flush()
	END
}

# read_block NUMBER
read_block() {
	dd if="$device" bs=4k skip="$1" count=1 iflag=direct status=none
}

test_a_flipped_bit_gives_eio_for_that_block_until_it_is_rewritten() {
	serve_image --size 64M
	printf '%-4096s' before victim-block after >blocks
	dd if=blocks of="$device" bs=12k oflag=direct conv=fsync status=none
	urbd unmap "$device"
	stop_daemon
	flip_a_bit_of victim-block

	start_daemon
	map_image disk
	refused 'Input/output error' read_block 1
	assert_match "$(read_block 0)" '^before +$'
	assert_match "$(read_block 2)" '^after +$'
	dd if=blocks of="$device" bs=4k skip=1 seek=1 count=1 oflag=direct status=none
	assert_match "$(read_block 1)" '^victim-block +$'
}

# What is stored may be any mixture, but it must match its checksum.
test_a_buffer_that_changes_in_flight_never_fails_its_checksum() {
	serve_image --size 64M
	python3 -IS - "$device" <<-'END'
		import mmap, os, sys
		size = 65536
		buffer = mmap.mmap(-1, size)
		child = os.fork()
		while not child:
		    buffer[::512] = os.urandom(size // 512)
		disk = os.open(sys.argv[1], os.O_RDWR | os.O_DIRECT)
		try:
		    for number in range(256):
		        assert os.pwrite(disk, buffer, number * size) == size
		finally:
		    os.kill(child, 9)
	END
	dd if="$device" of=copy bs=1M count=16 iflag=direct status=none
	refused differ cmp -n 8M copy copy 0 8M
}

run_tests "$@"
