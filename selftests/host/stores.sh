#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Several stores in one daemon. The first is $store, and the others b and c.
# shellcheck source=selftests/lib.sh
. "${0%/*}/../lib.sh"
# shellcheck source=selftests/store-lib.sh
. "${0%/*}/../store-lib.sh"

make_stores() {
	local path
	for path in store "$@"; do
		urbd store create "$path" --size 256M
	done
}

# data_mib PATH
data_mib() {
	field '.data_bytes / 1048576 | floor' store info "$1"
}

is_empty() {
	[ "$(field .data_bytes store info "$1")" = 0 ]
}

states() {
	field '[.[].state] | join(" ")' store ls
}

has_stores() {
	[ "$(field length store ls)" = "$1" ]
}

findings() {
	field '[.checks[].code] | join(" ")' health
}

# import_random SPEC MIB [FLAG...]: keeps its bytes in the file "expected".
import_random() {
	head -c "$2M" /dev/urandom >expected
	urbd import expected "$1" --object-size 1M --no-progress "${@:3}"
}

is_expected() {
	urbd export "$1" - --no-progress | cmp - "${2:-expected}"
}

# readable SPEC BYTE COUNT: how many of the first objects of 1 MiB can be read.
readable() {
	local i reads=()
	for ((i = 0; i < $3; i++)); do
		reads+=(-c "read -P $2 ${i}M 1M")
	done
	qemu-io -r -f raw "${reads[@]}" "$(nbd_uri "$1")" >reads 2>&1 || true
	assert_eq "$(grep -c 'verification failed' reads)" 0
	assert_eq "$(grep -cE '^read 1048576|Input/output error' reads)" "$3"
	grep -c '^read 1048576' reads
}

# copy_live FROM TO: what a snapshot of the disk below a served store would hold.
copy_live() {
	urbd df >/dev/null
	kill -STOP "$daemon_pid"
	cp --sparse=always "$1" "$2"
	kill -CONT "$daemon_pid"
}

test_an_image_is_spread_over_the_stores_and_outlives_a_kill() {
	make_stores b c
	printf 'store = %s\n' "$scratch"/{store,b,c} >conf
	urbdd --config conf --daemon
	daemon_pid=$(<"$URBD_RUN_DIR/urbdd.pid")
	assert_match "$(urbd config show)" "store +$store, $scratch/b, $scratch/c +conf:3"
	assert_eq "$(cat "/proc/$daemon_pid"/task/*/comm | grep -cx urbd-store)" 2
	assert_eq "$(cat "/proc/$daemon_pid"/task/*/comm | grep -cx urbd-lookup)" 3
	urbd config pool set rbd csum_type crc32c
	import_random a 6
	assert_eq "$(data_mib store) $(data_mib b) $(data_mib c)" '2 2 2'
	assert_eq "$(field '[.total_bytes, .data_bytes] | map(. / 1048576)' df)" '[768,6]'
	assert_eq "$(urbd perf dump | jq .store.crc32c_blocks)" 1536
	urbd snap create a@s --no-progress
	urbd clone a@s copy --object-size 4M
	image_io a 'write -P 7 512k 3M' 'discard 4M 2M'
	kill_daemon
	# The one that is named remembers the others.
	start_daemon
	assert_match "$(urbd config show)" "store +$store +--store"
	assert_eq "$(states)" 'up up up'
	is_expected copy
	# One request of the clone's spans two of the objects that are stored.
	image_io copy 'write -P 9 512k 1M' 'read -P 9 512k 1M'
	assert_eq "$(field .data_bytes df)" $((10 << 20))
	has_byte a 7 512k 3M
	has_byte a 0 4M 2M
	assert_eq "$(field '[.[].length] | add' diff a --from-snap s)" $((5 << 20))
	assert_match "$(urbd scrub --no-progress)" 'checked 11 MiB in 2 images: 0 B'
	urbd store compact --no-progress
	urbd rm copy --no-progress
	urbd snap rm a@s --no-progress
	assert_eq "$(field .data_bytes df)" $((4 << 20))
	stop_daemon
	assert_eq "$(urbd store check store b c --no-progress | grep -c 'no faults')" 3
}

test_damage_on_any_store_is_found_and_reported() {
	make_stores b
	start_daemon --store b
	printf 'first marked text' >data
	truncate -s 1M data
	printf 'second marked text' >>data
	urbd import data a --object-size 1M --no-progress
	stop_daemon
	store=b flip_marked "$(grep -aoE '(first|second) marked text' b)"
	start_daemon
	refused 'rbd/a: offset [0-9]+: [0-9]+ bytes are damaged' urbd scrub --no-progress
	assert_eq "$(findings)" 'BAD_BLOCKS READ_RETRIES'
	assert_eq "$(field 'map(.bad_reads > 0)' store ls)" '[false,true]'
	assert_match "$(urbd metrics)" $'\n''urbd_store_read_retries_total [1-9]'
	exits 5 'urbd scrub' urbd store rm b --no-progress
	assert_eq "$(states)" 'up up'
}

test_a_pool_keeps_its_data_on_its_own_stores() {
	make_stores b
	start_daemon
	urbd store add b
	urbd pool init fast
	urbd pool stores fast b
	urbd pool stores rbd store
	assert_eq "$(field 'map(.pools)' store ls)" '[["rbd"],["fast"]]'
	import_random a 4 --data-pool fast
	assert_eq "$(field .data_pool info a)" fast
	assert_eq "$(data_mib store) $(data_mib b)" '0 4'
	exits 2 "'none'" urbd create x -s 1 --data-pool none
	refused 'is the data pool' urbd pool rm fast
	exits 16 "pool 'fast' has no other store" urbd store rm b
	urbd migration prepare a moved
	urbd migration execute moved --no-progress
	assert_eq "$(data_mib store) $(data_mib b)" '4 0'
	urbd migration abort moved --no-progress
	assert_eq "$(data_mib store) $(data_mib b)" '0 4'
	crash_and_restart
	assert_eq "$(field .data_pool info a)" fast
	is_expected a
}

test_a_removal_moves_the_data_off_under_load_and_resumes_after_a_kill() {
	local removal
	make_stores b c
	start_daemon --store b --store c
	import_random a 24
	urbd snap create a@s --no-progress
	urbd clone a@s busy
	urbd create thick -s 8M --thick-provision --no-progress
	urbd store rm b 2>progress &
	removal=$!
	until grep -qs Removing progress; do :; done
	kill_daemon
	wait "$removal" || true
	start_daemon
	wait_until has_stores 2
	fio --name=load --ioengine=nbd --uri="$(nbd_uri busy)" --rw=randwrite --bs=8k \
		--iodepth=8 --size=24M --verify=crc32c --verify_backlog=64 >fio.out &
	urbd store rm store 2>progress
	wait $!
	assert_match "$(<progress)" 'Removing store: 100% complete'
	assert_eq "$(field 'map(.path)' store ls)" "[\"$scratch/c\"]"
	exits 22 'is the only store' urbd store rm c
	kill_daemon
	exits 61 'was removed from its daemon' urbdd --store b --daemon
	rm store
	# The stores that have left may still be named.
	start_daemon --store b --store c
	is_expected a
	fio --name=load --ioengine=nbd --uri="$(nbd_uri busy)" --rw=randwrite --bs=8k \
		--size=24M --verify=crc32c --verify_only >fio.out
	urbd store add b
	assert_eq "$(states) $(data_mib b)" 'up up 0'
}

test_a_missing_store_fails_only_its_own_objects() {
	make_stores b
	start_daemon
	urbd create whole -s 4M --object-size 1M
	urbd store add b
	urbd create a -s 4M --object-size 1M
	image_io whole 'write -P 1 0 4M'
	image_io a 'write -P 2 0 4M'
	stop_daemon
	mv b away
	start_daemon --store b
	assert_eq "$(states) $(findings)" 'up missing STORE_MISSING'
	assert_eq "$(readable whole 1 4) $(readable a 2 4)" '4 2'
	image_io whole 'write -P 3 0 4M' flush
	refused 'Input/output error' image_io a 'write -P 2 0 4M'
	exits 30 "$scratch/b is missing" urbd snap create whole@s --no-progress
	exits 5 "rbd/a: .*the store $scratch/b is missing.*bring" urbd scrub --no-progress
	exits 30 'lose that data with --force' urbd store rm b
	head -c 4M /dev/zero | tr '\0' '\3' >expected
	is_expected whole
	refused 'Input/output error' urbd export a part --no-progress
	hold_open whole flush
	wait_until has_watcher whole
	exits 30 'open for writing' urbd export whole part --no-progress
	kill_daemon
	mv away b
	start_daemon
	assert_eq "$(readable whole 3 4) $(readable a 2 4)" '4 4'
	exits 22 'only a missing store' urbd store rm --force b
	stop_daemon
	rm b
	start_daemon
	urbd store rm --force b
	assert_eq "$(findings) $(readable a 2 4)" 'OBJECTS_LOST 2'
	exits 5 'rbd/a: .*a store that was given up' urbd scrub --no-progress
	# A new store does not turn the lost objects into zeros.
	urbd store create b --size 256M
	urbd store add b
	assert_eq "$(readable a 2 4)" 2
	urbd rm a --no-progress
	assert_eq "$(findings)" ''
}

test_an_outdated_copy_of_a_store_is_never_served() {
	make_stores b
	start_daemon --store b
	urbd create a -s 4M --object-size 1M
	image_io a 'write -P 1 0 4M'
	copy_live b live-copy
	image_io a 'write -P 2 0 4M'
	stop_daemon
	mv b real
	mv live-copy b
	exits 116 'b is an outdated copy' urbdd --store store --store b --daemon
	start_daemon
	assert_match "$(urbd health)" 'STORE_MISSING.*outdated copy'
	assert_eq "$(readable a 2 4)" 2
	stop_daemon
	# This one has all the data, and lacks changes to the catalog.
	cp --sparse=always real b
	exits 17 'copies of one store' urbdd --store b --store real --daemon
	start_daemon --store real
	assert_eq "$(readable a 2 4)" 4
	stop_daemon
	exits 116 'b is an outdated copy' urbdd --store store --store b --daemon
}

# The originals' data is newer on one store, and the copies' on the other.
test_stores_of_two_copies_that_were_served_apart_are_never_mixed() {
	make_stores b
	start_daemon --store b
	urbd create a -s 2M --object-size 1M
	image_io a 'write -P 1 0 2M'
	stop_daemon
	mkdir twin
	cp --sparse=always store b twin
	start_daemon
	image_io a 'write -P 2 0 1M'
	stop_daemon
	store=twin/store start_daemon --store twin/b
	image_io a 'write -P 3 1M 1M'
	stop_daemon
	exits 116 'from two copies' urbdd --store store --store twin/b --daemon
	mv twin/b b
	start_daemon
	assert_match "$(urbd health)" 'STORE_MISSING.*from two copies'
}

test_a_store_is_listed_until_its_removal_has_ended() {
	local removal
	make_stores b
	start_daemon --store b
	trace -P b -e inject=close:delay_enter=500ms
	urbd store rm b --no-progress &
	removal=$!
	wait_until has_stores 1
	urbd store add b
	wait "$removal"
}

test_a_copy_never_takes_in_the_originals_and_traded_paths_are_found() {
	make_stores b c
	start_daemon --store b --store c
	stop_daemon
	cp --sparse=always store copy
	for _ in 1 2; do
		store=copy start_daemon
		assert_eq "$(states)" 'up missing missing'
		stop_daemon
	done
	mv b away
	mv c b
	mv away c
	start_daemon
	assert_eq "$(states)" 'up up up'
}

test_a_removal_leaves_room_for_the_images_of_the_other_store() {
	make_stores b
	start_daemon
	# With its own overhead, this leaves 9 MiB.
	urbd create thick --thick-provision --no-progress \
		-s "$(field '.avail_bytes / 1048576 - 12 | floor' df)M"
	urbd store add b
	import_random a 8
	assert_eq "$(data_mib b)" 8
	exits 28 'lack room' urbd store rm b --no-progress
	urbd resize thick -s 8M --allow-shrink --no-progress
	urbd store rm b --no-progress
	is_expected a
}

# crowd MIB: the image a, on $store alone, which has room for so much more of it.
crowd() {
	make_stores b
	start_daemon
	urbd create thick --thick-provision --no-progress \
		-s "$(field "(.avail_bytes / 1048576 - 8 - $1) * 64 / 65 | floor" df)M"
	import_random a 8
	urbd snap create a@s --no-progress
	urbd resize a -s 1G --no-progress
	urbd store add b
}

test_a_write_to_a_full_store_waits_while_its_image_moves_to_one_with_room() {
	crowd 4
	image_io a 'write -P 1 8M 24M'
	has_byte a 1 8M 24M
	is_expected a@s
	assert_eq "$(data_mib store) $(data_mib b)" '0 32'
}

test_an_image_that_is_written_leaves_a_store_before_that_is_full() {
	crowd 10
	urbd bench a --io-type write --io-size 4K --io-total 2M
	wait_until is_empty store
	is_expected a@s
}

test_an_image_stays_if_its_pool_has_no_store_that_it_fits() {
	crowd 4
	urbd pool stores rbd store
	refused 'No space left' image_io a 'write -P 1 8M 24M'
	urbd pool stores rbd b
	# This leaves b more than a sixteenth free, but not with a on it too.
	urbd create other --thick-provision --no-progress \
		-s "$(field '(.avail_bytes / 1048576 - 22) * 64 / 65 | floor' store info b)M"
	refused 'No space left' image_io a 'write -P 1 8M 24M'
	assert_eq "$(data_mib b)" 0
	urbd rm other --no-progress
	image_io a 'write -P 1 8M 24M'
}

# Its copy takes more than a sixteenth of b's room before it meets the damage.
test_a_move_that_has_failed_is_not_repeated_for_each_write() {
	local before
	crowd 28
	head -c 24M /dev/urandom >data
	printf 'marked text' >>data
	truncate -s 25M data
	urbd pool stores rbd store
	image_io a 'write -s data 8M 25M'
	stop_daemon
	flip_marked 'marked text'
	start_daemon
	urbd pool stores rbd store b
	refused 'No space left' image_io a 'write -P 1 64M 16M'
	wait_until is_empty b
	before=$(field .store.lifetime_write_bytes perf dump)
	refused 'No space left' image_io a 'write -P 1 64M 16M'
	assert_eq "$(field ".store.lifetime_write_bytes - $before < 24 * 1048576" perf dump)" true
}

# The power fails when the snapshot of a has reached $store, and not b.
crash_between_commits() {
	make_stores b
	start_daemon --store b
	urbd create a -s 4M --object-size 1M
	image_io a 'write -P 1 0 4M'
	stop_daemon
	start_daemon
	copy_live b before
	urbd snap create a@s --no-progress
	kill_daemon
	mv before b
}

# serve_alone PATH ABSENT_PATH COMMAND...
serve_alone() {
	mv "$2" away
	store=$1 start_daemon
	"${@:3}"
	stop_daemon
	mv away "$2"
}

test_a_commit_that_reached_one_store_is_completed() {
	crash_between_commits
	store=b start_daemon
	assert_eq "$(readable a@s 1 4)" 4
	stop_daemon
	serve_alone b store urbd info a@s
}

test_a_commit_is_undone_once_a_store_without_it_was_written() {
	crash_between_commits
	serve_alone b store refused 'Input/output error' image_io a \
		'write -P 2 0 1M' 'write -P 2 1M 1M' 'write -P 1 2M 2M'
	start_daemon
	assert_eq "$(field length snap ls a)" 0
	has_byte a 2 0 1M || has_byte a 2 1M 1M
}

test_stores_that_were_served_apart_with_different_catalogs_are_refused() {
	crash_between_commits
	serve_alone b store true
	serve_alone store b true
	exits 117 'each served without the other' urbdd --store store --daemon
}

test_a_store_that_does_not_fit_is_refused_and_left_alone() {
	make_stores b c
	store=c start_daemon
	import_random theirs 1
	stop_daemon
	start_daemon
	urbd create a -s 1
	exits 39 'has pools or images of its own' urbd store add c
	exits 17 'already serves' urbd store add ./store
	exits 2 'No such file' urbd store add none
	refused 'not a urbd store' urbd store add expected
	exits 2 'does not serve' urbd store rm b
	urbd store add b
	exits 22 'name one of the stores' urbd store grow --size 300M
	urbd store grow b --size 300M
	assert_eq "$(field .total_bytes store info b)" $((300 << 20))
	urbd create large -s 280M --thick-provision --no-progress
	exits 28 'lack room' urbd store rm b --no-progress
	assert_eq "$(states)" 'up up'
	stop_daemon
	exits 18 'does not belong with' urbdd --store store --store c --daemon
	store=c start_daemon
	is_expected theirs
}

run_tests "$@"
