#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Stores on NVMe and SCSI disks, and the module's side of the disk settings. The
# file runs itself in one guest. Its "small" disk has sectors of 512 bytes and
# moves 16 KiB at most, and its "native" one is 4Kn.
if [[ -z ${URBD_GUEST:-} && ${1:-} != --list ]]; then
	exec "${0%/*}/../../scripts/guest" --kernel "${URBD_KERNEL:-stock}" \
		--nvme 256M,mdts=2 \
		--nvme 256M,logical_block_size=4096,physical_block_size=4096 "$0" "$@"
fi
# shellcheck source=selftests/disk-lib.sh
. "${0%/*}/../disk-lib.sh"
# shellcheck source=selftests/module-lib.sh
. "${0%/*}/../module-lib.sh"

find_disk() {
	local serial controller
	serial=$(grep -lsw "$1" /sys/class/nvme/*/serial) || return
	controller=${serial%/serial}
	name=${controller##*/}n1
	# With multipath, the requests are counted on the path's hidden disk.
	statistics=$(echo "$controller"/nvme*n1/stat)
	[[ -b /dev/$name && -c /dev/ng${name#nvme} ]]
}

# name_disk small|native: sets $name, $block and $generic.
name_disk() {
	local -A serials=([small]=nvme0 [native]=nvme1)
	[ -d /sys/module/nvme ] || modprobe nvme poll_queues=1
	wait_until find_disk "${serials[$1]}"
	block=/dev/$name generic=/dev/ng${name#nvme}
}

# Starting a program is dear here, so tests share each disk's store and image.
use_disk() {
	name_disk "$1"
	data=/run/$name.data
	[ -e "$data" ] || urbd store create "$generic" --force
}

# serve PATH [URBDD_OPTION...]
serve() {
	store=$1
	start_daemon --set memory_target=128M --set spin_us=0 "${@:2}"
}

# disk_stat reads|discarded|flushes: what the block layer has seen.
disk_stat() {
	local -A fields=([reads]=0 [discarded]=13 [flushes]=15)
	local values
	read -ra values <"$statistics"
	echo "${values[fields[$1]]}"
}

import_data() {
	[ ! -e "$data" ] || return 0
	head -c 1M /dev/urandom >"$data"
	urbd import --no-progress "$data" disk
}

check_device() {
	dd if="$device" bs=1M iflag=direct status=none | cmp - "$data"
}

test_passthrough_keeps_to_the_transfer_limit_and_flushes() {
	local flushes
	use_module
	use_disk small
	serve "$generic"
	import_data
	device=$(urbd map disk)
	flushes=$(disk_stat flushes)
	dd if="$data" of="$device" bs=1M oflag=direct conv=fsync status=none
	(($(disk_stat flushes) > flushes))
	# Writes that arrive together make commands with several buffers.
	urbd create random --size 4M
	urbd bench random --io-type write --io-pattern rand --io-size 4K \
		--io-threads 32 --io-total 256K
	check_device
	urbd perf dump |
		jq -e '.device | .nvme_failures == 0 and .nvme_commands >= 3 * 1024 / 16'
	kill_daemon
	serve "$block"
	urbd scrub --no-progress
	check_device
}

test_either_node_keeps_a_second_opener_from_both() {
	use_disk native
	serve "$generic"
	import_data
	refused "in use by process $daemon_pid" urbd store check "$block"
	refused 'in use' mkfs.ext4 "$block"
	# This outlasts the process for as long as any of its commands does.
	grep -E "^ +0: (/dev/)?$name\$" "/proc/$daemon_pid"/fdinfo/*
	stop_daemon
	serve "$block"
	refused "in use by process $daemon_pid" urbd store check "$generic"
}

interrupts() {
	awk -v queue="${name%n1}q[1-9]" '$NF ~ queue { sum += $2 + $3 }
		END { print sum }' /proc/interrupts
}

# interrupts_for_reads: of 100 reads from a mapped image, one at a time.
interrupts_for_reads() {
	local before
	check_device
	before=$(interrupts)
	dd if="$device" bs=4k count=100 iflag=direct status=none | cmp -n 400K - "$data"
	echo $(($(interrupts) - before))
}

test_iopoll_takes_no_interrupts_on_either_node_of_a_4kn_disk() {
	use_module
	use_disk native
	serve "$block"
	import_data
	device=$(urbd map disk)
	(($(interrupts_for_reads) > 50))
	stop_daemon
	serve "$block" --set bdev_ioring_hipri=true
	(($(interrupts_for_reads) < 50))
	stop_daemon
	serve "$generic" --set bdev_ioring_hipri=true --set bdev_ioring_sqthread_poll=true
	(($(interrupts_for_reads) < 50))
	has_sqpoll_thread
	dd if="$data" of="$device" bs=1M oflag=direct conv=fsync status=none
	check_device
}

was_discarded() {
	(($(disk_stat discarded) >= $1))
}

# The disk's first logical sector is the last of a physical one.
test_a_512e_disk_takes_a_store_and_discards_and_its_faults_are_named() {
	local sectors
	modprobe sd_mod
	modprobe scsi_debug dev_size_mb=256 physblk_exp=3 lowest_aligned=1 lbpu=1 delay=0
	wait_until test -b /dev/sda
	statistics=/sys/block/sda/stat data=data
	assert_eq "$(blockdev --getss --getpbsz /dev/sda | paste -sd ' ')" '512 4096'
	urbd store create /dev/sda
	serve /dev/sda --set bdev_enable_discard=true --set bdev_ioring_hipri=true
	grep 'does not start on a physical sector' "$daemon_log"
	grep 'no queues to poll' "$daemon_log"
	import_data
	urbd export --no-progress disk - | cmp - "$data"
	sectors=$(disk_stat discarded)
	urbd rm --no-progress disk
	wait_until was_discarded $((sectors + 2000))
}

test_the_module_is_served_without_io_uring_and_without_a_copy() {
	use_module
	use_disk native
	serve "$generic" --set bdev_ioring=false --set bdev_ioring_hipri=true
	grep 'through its block device' "$daemon_log"
	grep 'is not polled' "$daemon_log"
	! has_descriptor io_uring || fail "it has a ring"
	import_data
	device=$(urbd map disk)
	dd if="$data" of="$device" bs=256k oflag=direct conv=fsync status=none
	check_device
	assert_no_waste
}

# The controller is told to fail reads of sectors that were discarded.
test_a_failed_command_goes_through_the_block_device() {
	local reads
	use_disk native
	serve "$generic"
	import_data
	urbd export --no-progress disk - | cmp - "$data"
	rm "$data"
	nvme set-feature "$generic" -n 1 -f 5 -v 0x10000
	defer nvme set-feature "$generic" -n 1 -f 5 -v 0
	nvme dsm "$generic" --ad --slbs 0 --blocks 65536
	reads=$(disk_stat reads)
	refused 'cannot read' urbd export --no-progress disk copy
	(($(counter device.nvme_failures) > 0 && $(disk_stat reads) > reads))
	kill_daemon
}

test_sectors_with_metadata_are_refused_for_passthrough() {
	name_disk small
	rm -f "/run/$name.data"
	nvme format "$block" --force --lbaf 1
	defer nvme format "$block" --force --lbaf 0
	refused 'has metadata with each sector' urbdd --store "$generic"
}

run_tests "$@"
