#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# QEMU uses an image as a guest's disk.
# shellcheck source=selftests/nbd-lib.sh
. "${0%/*}/../nbd-lib.sh"

test_timeout=300

in_guest() {
	"$top/scripts/guest" --kernel stock --no-module --memory 512M \
		--disk "$disk" sh -ec "mount /dev/disk0 /mnt; $1"
}

# The guest is never shut down, and the daemon is killed.
test_a_guest_keeps_its_synced_files() {
	serve_disk 128M
	mkdir files
	head -c 4M /dev/urandom >files/old
	mkfs.ext4 -q -d files seed 128M
	qemu-img convert -n -f raw -O raw seed "$disk"

	in_guest 'cat /mnt/old /mnt/old >/mnt/new; sync'
	kill_daemon
	start_daemon
	assert_eq "$(in_guest 'md5sum </mnt/new')" "$(cat files/old files/old | md5sum)"
}

run_tests "$@"
