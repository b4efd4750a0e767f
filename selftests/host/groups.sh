#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Groups and advisory locks.

# shellcheck source=selftests/lib.sh
. "${0%/*}/../lib.sh"
# shellcheck source=selftests/store-lib.sh
. "${0%/*}/../store-lib.sh"

[ -z "${URBD_SOAK:-}" ] || test_timeout=1200

# serve_group IMAGE...: they are the group g.
serve_group() {
	local image
	serve 256M
	urbd group create g
	for image; do
		urbd create "$image" -s 4
		urbd group image add g "$image"
	done
}

# count_in SPEC: what chain-load last wrote there.
count_in() {
	qemu-img dd -f raw -O raw bs=4k count=1 "if=$(nbd_uri "$1")" of=first
	od -An -N8 -tu8 first | tr -d ' '
}

# has_counted_past SPEC COUNT
has_counted_past() {
	(($(count_in "$1") > $2))
}

test_a_group_snapshot_under_load_is_one_instant() {
	local load round name a b c=0 rounds=8
	[ -z "${URBD_SOAK:-}" ] || rounds=200
	serve_group a b c
	chain-load stop "$(nbd_uri a)" "$(nbd_uri b)" "$(nbd_uri c)" &
	load=$!
	for ((round = 0; round < rounds; round++)); do
		wait_until has_counted_past c "$c"
		urbd group snap create "g@$round"
		name=$(field '.[-1].name' snap ls --all a)
		a=$(count_in "a@$name") b=$(count_in "b@$name") c=$(count_in "c@$name")
		((a >= b && b >= c && c >= a - 1)) || fail "snapshot $round has $a, $b and $c"
	done
	exits 16 'in use' urbd group snap rollback "g@$((rounds - 1))"
	touch stop
	wait "$load"
	crash_and_restart
	urbd group snap rollback "g@$((rounds - 1))"
	assert_eq "$(count_in a) $(count_in b) $(count_in c)" "$a $b $c"
}

test_a_group_holds_its_images_until_it_goes() {
	serve_group a
	urbd pool init other
	urbd create other/b -s 1
	urbd group image add g other/b
	urbd group create h
	exits 17 "is in the group 'rbd/g'" urbd group image add h a
	exits 31 'belongs to the group' urbd rm a
	image_io a 'write -P 1 0 4k'
	urbd group snap create g@s
	exits 17 'already exists' urbd group snap create g@s
	urbd group snap rename g@s t
	exits 17 'already exists' urbd group rename g h
	urbd group rename g db
	urbd rename a c
	crash_and_restart
	assert_eq "$(field . group ls)$(field . group snap ls db)" '["db","h"][{"snapshot":"t","state":"ok"}]'
	assert_eq "$(urbd group image ls db)" $'other/b\nrbd/c'
	assert_eq "$(urbd snap ls c)" ''
	assert_match "$(urbd snap ls --all c)" 'group \(rbd/db@t\)'
	urbd group image rm db c
	exits 22 'has left the group' urbd group snap rollback db@t
	exits 39 'snapshots of a group' urbd rm c
	urbd group rm db
	has_byte c 1 0 4k
	urbd rm c
	urbd rm other/b
}

test_a_lock_keeps_out_other_locks_until_it_is_removed() {
	local locker
	serve 256M
	urbd create a -s 1
	urbd lock add a 'host/1'
	crash_and_restart
	exits 16 "with the id 'host/1'" urbd lock add a other
	exits 16 'is locked' urbd lock add a other --shared tag
	exits 16 'is locked' urbd rm a
	exits 16 'is locked' urbd trash mv a
	assert_eq "$(field '.[0].lock_type' ls -l)" exclusive
	locker=$(field '.[0].locker' lock ls a)
	exits 2 'has no lock' urbd lock rm a other "$locker"
	exits 22 'is no locker' urbd lock rm a host/1 me
	urbd lock rm a host/1 "$locker"
	urbd lock add a one --shared tag
	urbd lock add a two --shared tag
	exits 16 "the tag 'tag'" urbd lock add a three --shared other
	assert_match "$(urbd lock ls a)" $'^There are 2 shared locks on this image.\nLock tag: tag\nLocker +ID +Address'
}

has_lock() {
	[ -n "$(urbd lock ls "$1")" ]
}

test_a_writer_shows_as_a_lock_that_cannot_be_broken() {
	serve 256M
	urbd create a -s 1
	hold_open a 'write 0 4k'
	wait_until has_lock a
	exits 16 'holds the exclusive lock' urbd lock add a mine
	exits 2 'ends only when it closes' urbd lock rm a \
		"$(field '.[0].id' lock ls a)" "$(field '.[0].locker' lock ls a)"
}

run_tests "$@"
