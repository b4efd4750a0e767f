#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Filesystems on /dev/urbdN when the machine loses power or runs out of memory.
# Each test boots guests of its own, which run the guest_* functions.
# shellcheck source=selftests/lib-fs.sh
. "${0%/*}/../lib-fs.sh"

test_timeout=$(by_length 600 3000)
image_mib=320
expected=()

# The numbered files' contents follow from their numbers.
contents() {
	seq -f "file $1 line %g" $((200 + $1 * 7919 % 5000))
}

# Every third file replaces a scratch one, so that blocks are freed and reused.
sync_file() {
	contents "$1" >"mnt/$1"
	(($1 % 3)) || contents $(($1 + 1)) >mnt/churn
	sync "mnt/$1" mnt
}

has_files() {
	local number
	for ((number = 1; number <= $1; number++)); do
		assert_eq "$(<"mnt/$number")" "${expected[number]:=$(contents "$number")}"
	done
}

make_store_with_image() {
	make_store "$1"
	start_daemon
	urbd create disk --size "$2"
	stop_daemon
}

# mount_new_fs STORE ext4|xfs [URBDD_OPTION...]
mount_new_fs() {
	store=$1
	start_daemon "${@:3}"
	map_image disk
	make_fs "$2" "$device"
	mount_on mnt "$device"
}

guest_write_until_the_power_fails() {
	local number
	mount_new_fs /dev/disk0 "$1"
	while :; do
		dd if=/dev/urandom of=mnt/load bs=64k count=128 oflag=direct status=none
	done &
	for number in {1..20}; do
		sync_file "$number"
	done
	cut_power
}

guest_find_the_files() {
	store=/dev/disk0
	start_daemon
	map_image disk
	mount_on mnt "$device"
	has_files 20
	umount mnt
	check_fs "$1" "$device"
}

test_synced_files_survive_a_killed_guest() {
	make_store_with_image 512M 1G
	in_guest --disk "$store" -- guest_write_until_the_power_fails xfs
	in_guest --disk "$store" -- guest_find_the_files xfs
	urbd store check "$store"
}

# Mark N in the log says that files 1 to N had been synced. The restart puts a
# checkpoint and a start-up in the log too.
guest_log_writes() {
	local number files=$2
	modprobe dm-log-writes
	dmsetup create logged --table \
		"0 $(blockdev --getsz /dev/disk0) log-writes /dev/disk0 /dev/disk1"
	mount_new_fs /dev/mapper/logged "$1"
	for ((number = 1; number <= files; number++)); do
		sync_file "$number"
		dmsetup message logged 0 mark "$number"
		if ((number == files / 2)); then
			stop_daemon
			start_daemon
		fi
	done
	umount mnt
	urbd unmap "$device"
	stop_daemon
	dmsetup message logged 0 mark "$files"
	dmsetup remove --retry logged
	sync /dev/disk1
}

# keep_image FILES: appends the image to "images" and the number of files that
# it must hold to $due, unless that would repeat the last pair.
keep_image() {
	local slot=${#due[@]}
	if ((slot && due[slot - 1] == $1)) &&
		qemu-img compare -q -f raw -F raw latest "$(nbd_uri disk)"; then
		return
	fi
	qemu-img convert -f raw "$(nbd_uri disk)" latest
	truncate -s $(((slot + 1) * image_mib))M images
	qemu-img convert -n --target-is-zero -f raw latest --target-image-opts \
		"driver=raw,offset=$((slot * image_mib))M,file.filename=images"
	due+=("$1")
}

recover_at_every_flush() {
	local next=0 step mark files=0
	while step=$(replay-writes log replayed "$next") || exit; [ -n "$step" ]; do
		read -r next mark <<<"$step"
		[[ ! $mark =~ ^[0-9]+$ ]] || files=$mark
		echo "entry $next: $files files are due"
		cp --sparse=always replayed "$store"
		start_daemon
		((files == 0)) || keep_image "$files"
		stop_daemon
		urbd store check "$store" >checked 2>&1 || fail "$(<checked)"
	done
}

guest_mount_every_image() {
	local files slot=0 loop
	modprobe loop
	mkdir mnt
	for files in "${@:2}"; do
		echo "image $slot: $files files are due"
		loop=$(losetup --find --show --offset $((slot * image_mib))M \
			--sizelimit "${image_mib}M" /dev/disk0)
		mount -t "$1" "$loop" mnt
		has_files "$files"
		umount mnt
		check_fs "$1" "$loop" >checked 2>&1 || fail "$(<checked)"
		losetup --detach "$loop"
		slot=$((slot + 1))
	done
}

survives_a_cut_at_every_flush() {
	local files due=()
	files=$(by_length 6 60)
	make_store_with_image 256M "${image_mib}M"
	cp --sparse=always "$store" replayed
	truncate -s 1G log
	in_guest --disk "$store" --disk log -- guest_log_writes "$1" "$files"
	recover_at_every_flush
	assert_eq "${due[-1]}" "$files"
	in_guest --no-module --disk images -- guest_mount_every_image "$1" "${due[@]}"
	((${#due[@]} >= files)) || fail "only ${#due[@]} flushes for $files syncs"
}

test_ext4_has_its_synced_files_after_a_cut_at_every_flush() {
	survives_a_cut_at_every_flush ext4
}

test_xfs_has_its_synced_files_after_a_cut_at_every_flush() {
	survives_a_cut_at_every_flush xfs
}

# Writeback starts only when memory is nearly gone, and needs the daemon then.
guest_dirty_more_than_fits() {
	sysctl -q vm.dirty_ratio=95 vm.dirty_background_ratio=90
	mount_new_fs /dev/disk0 ext4 --set memory_target=128M
	fio --minimal --name=load --directory=mnt --numjobs=2 --thread --bs=256k \
		--size="$1M" --rw=write --end_fsync=1 --verify=pattern \
		--verify_pattern=%o --verify_state_save=0 >/dev/null
	grep -qx 'oom_kill 0' /proc/vmstat || fail "the kernel ran out of memory"
	grep -q '^pgsteal_kswapd [1-9]' /proc/vmstat || fail "memory was never short"
}

test_writes_go_on_with_more_dirty_data_than_memory() {
	make_store_with_image "$(by_length 1G 5G)" 8G
	in_guest --memory 320M --disk "$store" -- \
		guest_dirty_more_than_fits "$(by_length 320 2000)"
}

run_tests "$@"
