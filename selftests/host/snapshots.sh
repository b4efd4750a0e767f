#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Snapshots and clones. Layouts, keys and exit codes are those of rbd 16.2.

# shellcheck source=selftests/lib.sh
. "${0%/*}/../lib.sh"
# shellcheck source=selftests/store-lib.sh
. "${0%/*}/../store-lib.sh"

# serve_snapshot: a@s holds the byte 1, and a then has 2 in its first MiB.
serve_snapshot() {
	serve 256M
	urbd create a -s 8
	image_io a 'write -P 1 0 8M'
	urbd snap create a@s
	image_io a 'write -P 2 0 1M'
}

test_a_snapshot_is_listed_exported_read_only_and_rolled_back_to() {
	serve_snapshot
	urbd resize a -s 16
	urbd snap create a --snap t --skip-quiesce
	urbd snap protect a@s
	kill_daemon
	start_daemon
	assert_eq "$(field 'map([.name, .size, .protected])' snap ls a)" \
		'[["s",8388608,"true"],["t",16777216,"false"]]'
	assert_match "$(urbd snap ls a)" '^SNAPID  NAME  SIZE    PROTECTED  TIMESTAMP.*  s      8 MiB  yes'
	assert_eq "$(nbdinfo --list --json "$(nbd_uri '')" | jq -c '[.exports[] | [."export-name", .is_read_only]]')" \
		'[["rbd/a",false],["rbd/a@s",true],["rbd/a@t",true]]'
	urbd snap rollback a@s
	assert_eq "$(field .size info a)" 8388608
	has_byte a 1 0 8M
	has_byte a@t 2 0 1M
}

test_refusals_leave_snapshots_as_they_were() {
	serve_snapshot
	exits 17 'already exists' urbd snap create a@s
	exits 22 'snapshot name was not specified' urbd snap create a
	exits 2 "no snapshot 'x'" urbd snap rm a@x
	exits 39 'has snapshots' urbd rm a
	exits 22 'not protected' urbd snap unprotect a@s
	urbd snap protect a@s
	exits 16 'already protected' urbd snap protect a@s
	exits 16 'protected from removal' urbd snap rm a@s
	urbd snap create a@t
	exits 17 'already exists' urbd snap rename a@t a@s
	exits 22 'must be the same' urbd snap rename a@t b@u
	exits 34 'already has 2' urbd snap limit set a --limit 1
	urbd snap limit set a --limit 2
	exits 122 'limit of 2' urbd snap create a@u
	urbd snap limit clear a
	urbd snap create a@u
	urbd snap rename a@s a@kept
	assert_match "$(urbd snap purge a 2>&1)" "'kept' is protected, and stays"
	assert_eq "$(field 'map(.name)' snap ls a)" '["kept"]'
	hold_open a 'read 0 4k'
	wait_until has_watcher a
	exits 16 'in use by an NBD client' urbd snap rollback a@kept
	has_byte a 2 0 1M
	has_byte a@kept 1 0 8M
}

test_a_clone_outlives_its_snapshot_and_flattens() {
	serve_snapshot
	exits 2 "pool 'p' does not exist" urbd clone a@s p/c
	exits 22 'only a snapshot' urbd clone a c
	exits 38 layering urbd clone a@s c --image-feature exclusive-lock
	exits 22 'no parent' urbd flatten a
	urbd pool init p
	urbd clone a@s p/c --object-size 1M --stripe-unit 64K --stripe-count 3
	image_io p/c 'write -P 3 1000k 2M' 'discard 4M 1M'
	urbd snap create p/c@x
	urbd clone p/c@x g
	assert_eq "$(urbd children a@s --descendants)" $'p/c\nrbd/g'
	urbd snap rm a@s
	assert_eq "$(field '.parent | [.image, .snapshot, .trash, .overlap]' info p/c)" '["a","s",true,8388608]'
	assert_eq "$(field . snap ls a)" '[]'
	assert_eq "$(field 'map(.namespace)' snap ls a --all)" '[{"type":"trash","original_name":"s"}]'
	assert_match "$(urbd snap ls a --all)" 'NAMESPACE.*trash'
	exits 39 "linked clones, such as 'p/c'" urbd rm a
	urbd flatten p/c
	urbd rm a
	assert_eq "$(field .data_bytes df)" $((7 << 20))
	stop_daemon
	urbd store check "$store"
	start_daemon
	image_io g 'read -P 1 0 1000k' 'read -P 3 1000k 2M' 'read -P 0 4M 1M' 'read -P 1 5M 3M'
}

test_a_flatten_that_does_not_fit_leaves_the_clone_and_the_space() {
	serve 256M
	urbd create a -s 120
	image_io a 'write -P 1 0 120M'
	urbd snap create a@s
	urbd clone a@s c
	exits 28 'no room' urbd flatten c
	assert_eq "$(field .data_bytes df)" $((120 << 20))
	urbd store grow --size 512M
	urbd flatten c
	assert_eq "$(urbd children a@s)" ''
	has_byte c 1 0 120M
}

test_scrub_names_the_snapshot() {
	serve_snapshot
	echo 'marked block' >mark
	image_io a 'write -s mark 2M 13'
	urbd snap create a@t
	image_io a 'write -P 4 2M 4k'
	stop_daemon
	flip_marked 'marked block'
	start_daemon
	assert_eq "$(field '.errors | map([.image, .offset])' scrub || true)" '[["rbd/a@t",2097152]]'
	urbd snap rm a@t
	urbd scrub
}

run_tests "$@"
