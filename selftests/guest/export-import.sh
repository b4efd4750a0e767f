#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Exports and imports that need block devices or mounts.

# shellcheck source=selftests/stream-lib.sh
. "${0%/*}/../stream-lib.sh"

test_timeout=300

# Serves the image "a", a copy of the file "in", which has holes.
serve_sample() {
	serve 256M
	truncate -s 6000000 in
	random in 400000 1000000
	urbd import in a
}

test_block_devices_are_sources_and_targets() {
	local device
	serve_sample
	random backing 8388608
	cp backing old
	modprobe loop
	device=$(losetup --find --show backing)
	defer losetup -d "$device"
	urbd export a "$device"
	cmp -n 6000000 backing in
	cmp -i 6000000 backing old
	urbd import "$device" b
	urbd export b - | cmp - backing

	urbd resize b --size 9M
	exits 28 'too small' urbd export b "$device"
	mkfs.ext4 -q "$device"
	exits 17 'already holds data' urbd export a "$device"
	mkdir mnt
	mount "$device" mnt
	defer umount "$scratch/mnt"
	exits 16 'in use|mounted' urbd export a "$device"
	exits 16 'in use' sh -c "urbd export a - >$device"
	umount mnt
	urbd export a - >"$device"
	cmp -n 6000000 backing in
}

# The guest's 9p share has no nameless files, like NFS and FAT.
test_a_partial_file_is_hidden_and_removed() {
	local folder=/run/share/exports
	serve_sample
	mkdir "$folder"
	defer rm -r "$folder"
	urbd snap create a@one
	urbd export-diff a@one diff
	spell_diff f=one s=6000000 >later
	stall diff 300000 urbd merge-diff - later "$folder/out"
	wait_until compgen -G "$folder/.urbd-partial-*"
	kill -TERM "$stalled"
	ends_with 143
	exits 74 truncated urbd merge-diff <(head -c -1 diff) later "$folder/out"
	assert_eq "$(ls -A "$folder")" ''
	urbd export a "$folder/out"
	assert_eq "$(ls -A "$folder")" out
	cmp in "$folder/out"
}

run_tests "$@"
