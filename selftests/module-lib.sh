# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Helpers for the guest tests of the module. Source it after lib.sh.

unmap_all() {
	local disk
	for disk in /sys/block/urbd*; do
		[ ! -e "$disk" ] || urbd unmap -o force "/dev/${disk##*/}"
	done
}

# use_module: loads it, and leaves no device behind when the test ends.
use_module() {
	[ -d /sys/module/urbd ] || modprobe urbd
	defer unmap_all
}

# scenario PROGRAM NAME: of userspace/tests/tools/module-PROGRAM.c.
scenario() {
	use_module
	"module-$1" "$2"
}

# attribute DEVICE NAME
attribute() {
	echo "$(<"/sys/block/${1##*/}/urbd/$2")"
}

# in_state DEVICE STATE
in_state() {
	[ "$(attribute "$1" state)" = "$2" ]
}

# io_waits DEVICE
io_waits() {
	local reads writes
	read -r reads writes <"/sys/block/${1##*/}/inflight"
	((reads + writes))
}

# mount_new DEVICE: makes an ext4 filesystem and mounts it on mnt.
mount_new() {
	mkfs.ext4 -q -b 4096 -E nodiscard,lazy_journal_init "$1" 8M
	mkdir -p mnt
	mount -t ext4 "$1" mnt
	defer umount -l "$PWD/mnt"
}

# serve [IMAGE]: starts a daemon on a new store, which has an image of 16 MiB.
serve() {
	use_module
	make_store 256M
	# shellcheck disable=SC2119
	start_daemon
	[ $# = 0 ] || urbd create "$1" --size 16M
}
