#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# QEMU uses an image as a guest's disk.
# shellcheck source=selftests/nbd-lib.sh
. "${0%/*}/../nbd-lib.sh"

test_timeout=300

# The guest is never shut down, and the daemon is killed.
test_a_guest_keeps_its_synced_files() {
	serve_disk 32M
	mkdir files
	head -c 3M /dev/urandom >files/old
	mkfs.ext4 -q -d files seed 32M
	qemu-img convert -n -f raw -O raw seed "$disk"

	"$top/scripts/guest" --kernel stock --no-module --memory 512M --disk "$disk" \
		sh -ec 'mount /dev/disk0 /mnt; cat /mnt/old /mnt/old >/mnt/new; sync'
	kill_daemon
	start_daemon
	nbdcopy "$disk" copy
	e2fsck -p -E journal_only copy
	debugfs -R 'cat new' copy | cmp - <(cat files/old files/old)
}

run_tests "$@"
