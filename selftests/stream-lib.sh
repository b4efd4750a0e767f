# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Helpers for the tests of exports, imports and copies. Contents are read back
# with other people's NBD clients.

# shellcheck source=selftests/lib.sh
. "${BASH_SOURCE[0]%/*}/lib.sh"
# shellcheck source=selftests/store-lib.sh
. "${BASH_SOURCE[0]%/*}/store-lib.sh"

# random FILE BYTES [OFFSET]: writes into a file that need not exist.
random() {
	dd if=/dev/urandom of="$1" bs=1M count="$2" seek="${3:-0}" status=none \
		iflag=count_bytes,fullblock oflag=seek_bytes conv=notrunc
}

# scribble SPEC OFFSET BYTES: writes random bytes.
scribble() {
	rm -f scribble
	random scribble "$3"
	image_io "$1" "write -q -s scribble $2 $3"
}

contents() {
	nbdcopy "$(nbd_uri "$1")" -
}

# holds SPEC FILE
holds() {
	contents "$1" | cmp - "$2"
}

# alike SPEC SPEC: does not read holes.
alike() {
	assert_eq "$(field .size info "$1")" "$(field .size info "$2")"
	qemu-img compare -qf raw -F raw "$(nbd_uri "$1")" "$(nbd_uri "$2")"
}

# data_in SPEC: the extents that hold data, as OFFSET+LENGTH.
data_in() {
	nbdinfo --map "$(nbd_uri "$1")" | awk '$3 == 0 { print $1 "+" $2 }' | paste -sd ' '
}

snapshots() {
	field 'map("\(.name):\(.size):\(.protected)") | join(" ")' snap ls "$1"
}

layout() {
	field '[.order, .stripe_unit, .stripe_count, .features]' info "$1"
}

# state SPEC: all that a failed command must leave alone.
state() {
	urbd ls
	snapshots "$1"
	contents "$1" | cksum
}

# make_history IMAGE [CREATE_OPTION...]: snapshots s1, s2 (protected) and s3,
# with overwrites, a discard, and a shrink then a grow between them.
make_history() {
	urbd create "$@" --size 8M
	scribble "$1" 512 6000000
	urbd snap create "$1@s1"
	image_io "$1" 'discard -q 1M 1M' 'write -q -P 7 3000000 100'
	urbd snap create "$1@s2"
	urbd snap protect "$1@s2"
	urbd resize "$1" --size 4000256B --allow-shrink
	urbd resize "$1" --size 12M
	scribble "$1" 11M 5000
	urbd snap create "$1@s3"
	scribble "$1" 0 70000
}

# same_history IMAGE IMAGE
same_history() {
	local point
	assert_eq "$(snapshots "$2")" "$(snapshots "$1")"
	for point in @s1 @s2 @s3 ''; do
		alike "$1$point" "$2$point"
	done
}

# le BYTES NUMBER
le() {
	local i
	for ((i = 0; i < $1; i++)); do
		printf '%b' "\\x$(printf %x $(($2 >> 8 * i & 255)))"
	done
}

# spell_diff RECORD...: from f=NAME, t=NAME, s=SIZE, w=OFFSET=TEXT and
# z=OFFSET=LENGTH.
spell_diff() {
	local record tag first second
	echo 'rbd diff v1'
	for record; do
		IFS='=' read -r tag first second <<<"$record"
		printf %s "$tag"
		case $tag in
		f | t) le 4 ${#first} && printf %s "$first" ;;
		s) le 8 "$first" ;;
		w) le 8 "$first" && le 8 ${#second} && printf %s "$second" ;;
		z) le 8 "$first" && le 8 "$second" ;;
		esac
	done
	printf e
}

# stall FILE BYTES COMMAND...: starts a command, as $stalled, that has read that
# much of the file from its input and waits for more on descriptor 3.
stall() {
	rm -f fifo
	mkfifo fifo
	"${@:3}" <fifo 2>stalled.err &
	stalled=$!
	exec 3>fifo
	head -c "$2" "$1" >&3
}

# ends_with STATUS: of the stalled command.
ends_with() {
	local result=0
	exec 3>&-
	wait "$stalled" || result=$?
	assert_eq "$result" "$1"
}
