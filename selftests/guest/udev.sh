#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Links that udev makes, the map file, and devices stacked on an image.
# shellcheck source=selftests/lib.sh
. "${0%/*}/../lib.sh"
# shellcheck source=selftests/module-lib.sh
. "${0%/*}/../module-lib.sh"

stop_udev() {
	udevadm settle
	udevadm control --exit
	rm -rf /run/udev
}

# With urbd's rules alone.
start_udev() {
	mkdir -p /run/udev/rules.d
	sed "s|@libexecdir@|$URBD_BUILD|" "$top/userspace/system/60-urbd.rules" \
		>/run/udev/rules.d/60-urbd.rules
	unshare --mount sh -c 'mount -t tmpfs none /lib/udev/rules.d &&
		exec /lib/systemd/systemd-udevd --daemon'
	defer stop_udev
}

# links_are 'LINK DEVICE'...: all that are under /dev/urbd.
links_are() {
	assert_eq "$(find /dev/urbd -type l -printf '%P %l\n' | sed 's|\.\./||g' | sort)" \
		"$(printf '%s\n' "$@" | sort)"
}

test_links_keep_odd_names_as_text_and_follow_a_rename() {
	local serial long
	printf -v long 'x%.0s' {1..255}
	start_udev
	serve disk
	urbd pool init ..
	urbd namespace create ../.
	# shellcheck disable=SC2016 # it must stay text
	urbd create '.././a b$k%n"é\x2f' --size 1M
	urbd create disk-part1 --size 1M
	urbd create "$long" --size 1M
	urbd map disk
	echo , | sfdisk -q /dev/urbd0
	# udev misses a write that ends while it handles the device's last event.
	udevadm settle
	mkswap -q -L mine /dev/urbd0p1
	udevadm trigger --settle /dev/urbd0p1
	urbd snap create disk@s
	# shellcheck disable=SC2016
	printf '%s\n' disk '.././a\x20b$k%n"é\x5cx2f' 'disk-part1 --read-only' missing disk@s "$long" >map
	refused 'map:4: ' urbd device map-all map
	links_are 'rbd/disk urbd0' 'rbd/disk-part1 urbd0p1' \
		'\x2e./\x2e/a\x20b\x24k\x25n\x22é\x5cx2f urbd1' 'rbd/disk\x2dpart1 urbd2' \
		'rbd/disk@s urbd3' 'rbd/disk@s-part1 urbd3p1'
	assert_eq "$(attribute urbd2 read_only)" 1
	serial=$(attribute urbd0 image_uuid)
	assert_eq "$(realpath "/dev/disk/by-id/urbd-$serial"{,-part1} /dev/disk/by-label/mine \
		"/dev/disk/by-id/urbd-$(attribute urbd4 image_uuid)" | xargs)" \
		'/dev/urbd0 /dev/urbd0p1 /dev/urbd0p1 /dev/urbd4'

	urbd unmap /dev/urbd1
	urbd unmap /dev/urbd2
	urbd rename disk new
	urbd snap rename new@s new@t
	udevadm settle
	links_are 'rbd/new urbd0' 'rbd/new-part1 urbd0p1' 'rbd/new@t urbd3' 'rbd/new@t-part1 urbd3p1'
}

test_a_snapshot_freezes_a_filesystem_two_devices_above() {
	local below name
	serve disk
	below=$(urbd map disk)
	for name in lower upper; do
		dmsetup create "$name" --table "0 32768 linear $below 0"
		defer dmsetup remove "$name"
		below=/dev/mapper/$name
	done
	mount_new "$below"
	echo unsynced >mnt/file
	urbd snap create disk@s
	urbd export disk@s copy
	assert_eq "$(debugfs -R 'cat file' copy)" unsynced
}

run_tests "$@"
