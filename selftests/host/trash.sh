#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The trash.

# shellcheck source=selftests/lib.sh
. "${0%/*}/../lib.sh"
# shellcheck source=selftests/store-lib.sh
. "${0%/*}/../store-lib.sh"

# trashed IMAGE [MV_OPTION...]: prints its id.
trashed() {
	field .id info "$1"
	urbd trash mv "$@"
}

in_trash() {
	field 'map(.name) | join(" ")' trash ls
}

test_an_image_comes_back_with_its_data_and_snapshots() {
	local id
	serve 256M
	urbd create a -s 4
	image_io a 'write -P 1 0 1M'
	urbd snap create a@s
	urbd clone a@s child
	id=$(trashed a)
	exits 2 'does not exist' urbd info a
	urbd create a -s 1
	crash_and_restart
	assert_eq "$(urbd trash ls)" "$id a"
	assert_match "$(urbd info child)" "parent: rbd/a@s \(trash $id\)"
	has_byte child 1 0 1M
	exits 39 'has snapshots' urbd trash rm "$id"
	exits 17 'already exists' urbd trash restore "$id"
	urbd trash restore "$id" --image old
	has_byte old@s 1 0 1M
	exits 2 'trash has no image' urbd trash rm "$id"
	exits 2 '16 hex digits' urbd trash rm old
	has_byte old 1 0 1M
}

test_an_image_stays_until_it_expires() {
	local id
	serve 256M
	urbd create now -s 1
	urbd create week -s 1
	urbd create later -s 1
	exits 22 'is no date' urbd trash mv now --expires-at soon
	exits 22 'before the year 10000' urbd trash mv now --expires-at '9000 years'
	urbd trash mv now
	urbd trash mv week --expires-at '1 week'
	id=$(trashed later --expires-at '2999-01-31 18:00')
	crash_and_restart
	assert_eq "$(field '.[0].status' trash ls -l)" 'protected until Thu Jan 31 18:00:00 2999'
	exits 1 'has not expired' urbd trash rm "$id"
	exits 22 'named twice' urbd trash rm --force 0123456789abcdef --image-id "$id"
	urbd trash purge
	assert_eq "$(in_trash)" 'later week'
	urbd trash purge --expired-before '8 days'
	assert_eq "$(in_trash)" later
	urbd trash rm --force "$id"
	assert_eq "$(in_trash)" ''
}

test_purge_takes_clones_before_their_parents_and_leaves_what_is_open() {
	serve 256M
	urbd create a -s 1
	urbd snap create a@s
	urbd clone a@s b
	urbd snap rm a@s
	urbd create open -s 1
	hold_open open 'read 0 4k'
	wait_until has_watcher open
	urbd trash mv a
	urbd trash mv b
	urbd trash mv open
	exits 39 "such as 'open'.* in use" urbd trash purge
	assert_eq "$(in_trash)" open
}

test_purge_with_a_threshold_frees_no_more_than_it_must() {
	local share
	serve 256M
	urbd create newer -s 16
	urbd create older -s 16
	image_io newer 'write -P 1 0 16M'
	image_io older 'write -P 1 0 16M'
	urbd trash mv newer
	urbd trash mv older --expires-at yesterday
	exits 22 'from 0.0 to 1.0' urbd trash purge --threshold 80
	share=$(field '(.used_bytes - 8388608) / .total_bytes' df)
	urbd trash purge --threshold "$share"
	assert_eq "$(in_trash)" newer
}

run_tests "$@"
