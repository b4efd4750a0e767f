# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Helpers for tests that put filesystems on mapped images.

# shellcheck source=selftests/lib.sh
. "${BASH_SOURCE[0]%/*}/lib.sh"

# by_length SHORT LONG: prints the amount of work for scripts/test or for a soak.
by_length() {
	if [ -z "${URBD_SOAK:-}" ]; then echo "$1"; else echo "$2"; fi
}

# map_image SPEC: sets $device.
map_image() {
	device=$(urbd map "$1")
	defer release "$device"
}

release() {
	[ ! -b "$1" ] || urbd unmap -o force "$1"
}

# serve_image CREATE_OPTION...: maps a new image, "disk", of a new store.
serve_image() {
	make_store
	start_daemon
	urbd create disk "$@"
	map_image disk
}

# mount_on DIRECTORY DEVICE
mount_on() {
	mkdir -p "$1"
	mount "$2" "$1"
	defer umount -q "$PWD/$1"
}

# make_fs ext4|xfs DEVICE: small journals and few inodes keep it quick under
# emulation, as do, past 1 TiB and outside a soak, few groups and no discard.
make_fs() {
	local ext4=(-N 8192 -J size=16) xfs=(-l size=64m)
	if [ -z "${URBD_SOAK:-}" ] && (($(blockdev --getsize64 "$2") >> 40)); then
		ext4+=(-O bigalloc -C 256k -E 'nodiscard,lazy_itable_init')
		xfs+=(-K)
	fi
	case $1 in
	ext4) mkfs.ext4 -qF -b 4096 -E lazy_itable_init "${ext4[@]}" "$2" ;;
	xfs) mkfs.xfs -qf "${xfs[@]}" "$2" ;;
	esac
}

# check_fs ext4|xfs DEVICE
check_fs() {
	case $1 in
	ext4) e2fsck -fn "$2" ;;
	xfs) xfs_repair -n "$2" ;;
	esac
}

# write_files DIRECTORY: random files of awkward sizes, each in a top directory
# of its own so that they spread over the device. DIRECTORY.sums describes them.
write_files() {
	local size sizes=(1 511 4096 4097 65537 1000000 5000000)
	mkdir "${sizes[@]/#/$1/}"
	for size in "${sizes[@]}"; do
		head -c "$size" /dev/urandom >"$1/$size/file"
	done
	md5sum "$1"/*/file >"$1.sums"
}

verify_files() {
	md5sum --check --quiet "$1.sums"
}

# verifying_fio OPTION...: writes blocks that hold their offset and a tag which
# differs on every call, so that older data fails too; then reads them back.
verifying_fio() {
	fio --minimal --thread --ioengine=libaio --direct=1 --iodepth=16 \
		--rw=randwrite --randseed="$RANDOM" --verify=pattern \
		--verify_pattern="%o$(printf '0x%08x' "$SRANDOM")" \
		--verify_fatal=1 --verify_state_save=0 "$@" >/dev/null
}

# has_written DEVICE COUNT: the device has completed that many writes in all.
has_written() {
	(($(writes_done "$1") >= $2))
}

writes_done() {
	local fields
	read -ra fields <"/sys/block/${1##*/}/stat"
	echo "${fields[4]}"
}
