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
	assert_eq "$(urbd children --image-id "$id")" rbd/child
	assert_eq "$(urbd children --image-id "$id" --snap s)" rbd/child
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
	exits 22 'is no date' urbd trash mv now --expires-at ''
	exits 22 'is no date' urbd trash mv now --expires-at $' \r'
	exits 22 'before the year 10000' urbd trash mv now --expires-at '9000 years'
	urbd trash mv now
	urbd trash mv week --expires-at '1 week'
	id=$(trashed later --expires-at '2999-01-31 18:00')
	crash_and_restart
	assert_eq "$(field '.[0].status' trash ls -l)" 'protected until Thu Jan 31 18:00:00 2999'
	exits 1 'Deferment time has not expired' urbd trash rm "$id"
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

test_the_options_make_rm_and_its_task_move_to_the_trash() {
	serve 256M
	urbd create flag -s 1
	urbd create pool -s 1
	urbd create task -s 1
	urbd create gone -s 1
	image_io flag 'write -P 1 0 4k'
	urbd rm flag --rbd_move_to_trash_on_remove=true --rbd-move-to-trash-on-remove-expire-seconds 3600
	urbd config global set global rbd_move_to_trash_on_remove true
	urbd rm gone --rbd_move_to_trash_on_remove=false
	urbd config pool set rbd rbd_move_to_trash_on_remove true
	urbd rm pool --rbd_move_to_trash_on_remove=false
	urbd task add remove task
	wait_until trash_has 'flag pool task'
	exits 2 'does not exist' urbd rm missing
	urbd trash purge
	assert_match "$(urbd trash ls -l)" 'flag +USER .*protected until'
	urbd trash restore "$(field '.[0].id' trash ls)"
	has_byte flag 1 0 4k
}

trash_has() {
	[ "$(in_trash)" = "$1" ]
}

# branch PARENT CLONE...: leaves a removed snapshot.
branch() {
	local clone
	urbd snap create "$1@s"
	for clone in "${@:2}"; do
		urbd clone "$1@s" "$clone"
	done
	urbd snap rm "$1@s"
}

test_a_removed_parent_waits_in_the_trash_for_its_last_clone() {
	serve 256M
	urbd create a -s 1
	image_io a 'write -P 1 0 4k'
	branch a b
	branch b c d
	assert_match "$(urbd snap ls --all a)" 'trash \(s\)$'
	urbd config pool set rbd rbd_move_parent_to_trash_on_remove true
	urbd snap create a@kept
	exits 39 'image has snapshots' urbd rm a
	urbd snap rm a@kept
	urbd rm a
	urbd rm b
	urbd rm c
	crash_and_restart
	assert_eq "$(field 'map(.source)' trash ls -l)" '["USER_PARENT","USER_PARENT"]'
	urbd flatten d
	wait_until trash_has ''
	has_byte d 1 0 4k
	assert_eq "$(urbd ls)" d
}

test_a_parent_that_was_restored_or_put_there_by_hand_stays_in_the_trash() {
	serve 256M
	urbd create a -s 1
	branch a b
	urbd rm a --rbd-move-parent-to-trash-on-remove=true
	urbd trash restore "$(field '.[0].id' trash ls)"
	urbd trash mv a
	urbd rm b
	stop_daemon
	start_daemon
	assert_eq "$(field 'map(.source)' trash ls -l)" '["USER"]'
}

test_a_schedule_purges_what_has_expired_at_its_level() {
	serve 256M
	urbd namespace create rbd/own
	urbd create rbd/own/kept -s 1
	urbd create later -s 1
	urbd create parent -s 1
	branch parent child
	urbd trash mv rbd/own/kept --expires-at yesterday
	urbd trash mv later --expires-at '1 week'
	exits 2 'no schedule' urbd trash purge schedule ls
	urbd trash purge schedule add --pool rbd/own 366d 01:30
	urbd trash purge schedule add 1s
	urbd trash purge schedule ls -R --pool rbd/own >listed
	assert_match "$(<listed)" '- +- +every 1s.*rbd +own +every 366d starting at 01:30'
	assert_eq "$(field 'map(.namespace)' trash purge schedule status)" '["","own"]'
	assert_eq "$(urbd mirror snapshot schedule ls -R)" ''
	urbd trash mv parent
	crash_and_restart
	urbd trash mv child
	wait_until trash_has later
	assert_eq "$(field 'map(.name)' trash ls rbd/own)" '["kept"]'
	urbd trash purge schedule rm
	exits 2 'no such schedule' urbd trash purge schedule rm
}

run_tests "$@"
