#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Filesystems and fio on /dev/urbdN.
# shellcheck source=selftests/lib-fs.sh
. "${0%/*}/../lib-fs.sh"

test_timeout=$(by_length 300 3000)
striped=(--object-size 1M --stripe-unit 16K --stripe-count 5)

restart_and_map() {
	urbd unmap "$device"
	stop_daemon
	start_daemon
	map_image disk
}

# keeps_files ext4|xfs CREATE_OPTION...
keeps_files() {
	serve_image "${@:2}"
	make_fs "$1" "$device"
	mount_on mnt "$device"
	write_files mnt
	umount mnt
	restart_and_map
	check_fs "$1" "$device"
	mount_on mnt "$device"
	verify_files mnt
}

test_ext4_keeps_its_files_on_a_plain_image() {
	keeps_files ext4 --size 1G
}

if [ -n "${URBD_SOAK:-}" ]; then
	# A stopped daemon stands for the cluster, and the pool rbd for its images.
	test_a_shutdown_gives_up_on_a_cluster_that_is_silent() {
		serve_image --size 1G
		mkdir bin
		install /dev/stdin bin/systemctl <<-'END'
			#!/bin/sh
			[ "$1" = list-jobs ] || exec echo stopping
			[ -e failed ] || echo '1 writer.service stop running'
		END
		sed 's/silence=90/silence=2/; s/+ceph:}/+rbd}/' "$top/userspace/system/shutdown" >shutdown
		kill -STOP "$daemon_pid"
		defer kill -CONT "$daemon_pid"
		{ dd if=/dev/zero of="$device" bs=4k count=1 oflag=direct || touch failed; } &
		PATH=$PWD/bin:$PATH bash shutdown ceph 2>log
		assert_match "$(<log)" "$device has not answered"
		assert_eq "$(urbd device list)" ''
		wait $!
	}
fi

test_xfs_keeps_its_files_on_a_plain_image() {
	keeps_files xfs --size 1G
}

test_ext4_keeps_its_files_on_a_striped_image() {
	keeps_files ext4 --size 1G "${striped[@]}"
}

test_xfs_keeps_its_files_on_a_striped_image() {
	keeps_files xfs --size 1G "${striped[@]}"
}

test_ext4_keeps_its_files_on_5_tib() {
	keeps_files ext4 --size 5T
}

test_xfs_keeps_its_files_on_5_tib() {
	keeps_files xfs --size 5T
}

test_partitions_come_back_with_their_filesystems() {
	serve_image --size 1G
	printf 'label: gpt\n,256M\n,\n' | sfdisk --quiet "$device"
	make_fs ext4 "${device}p1"
	make_fs xfs "${device}p2"
	mount_on one "${device}p1"
	mount_on two "${device}p2"
	write_files one
	write_files two
	umount one two
	restart_and_map
	mount_on one "${device}p1"
	mount_on two "${device}p2"
	verify_files one
	verify_files two
}

test_fio_verifies_mixed_sizes_on_several_devices_at_once() {
	local image jobs=()
	make_store
	start_daemon
	urbd create plain --size 64M
	urbd create striped --size 64M "${striped[@]}"
	urbd create tiny-objects --size 64M --object-size 4K
	for image in plain striped tiny-objects; do
		map_image "$image"
		jobs+=(--name="$image" --filename="$device")
	done
	verifying_fio --size=48M --blockalign=512 \
		--bssplit=512/25:1536/15:4k/20:4608/15:68k/15:1m/6:4m/4 "${jobs[@]}"
}

used_mib() {
	urbd df --format json | jq '.used_bytes / 1048576 | floor'
}

uses_less_than() {
	(($(used_mib) < $1))
}

trim_gives_space_back() {
	local full
	serve_image --size 1G
	make_fs "$1" "$device"
	mount_on mnt "$device"
	write_files mnt
	head -c 48M < <(yes) >mnt/big
	sync -f mnt
	full=$(used_mib)
	rm mnt/big
	# A filesystem may free a file's blocks in the background until then.
	umount mnt
	mount_on mnt "$device"
	fstrim mnt
	wait_until uses_less_than $((full - 44))
	verify_files mnt
}

test_fstrim_on_ext4_gives_space_back() {
	trim_gives_space_back ext4
}

test_fstrim_on_xfs_gives_space_back() {
	trim_gives_space_back xfs
}

run_tests "$@"
