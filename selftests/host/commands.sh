#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The commands for images. Layouts, keys and exit codes are those of rbd 16.2.

# shellcheck source=selftests/lib.sh
. "${0%/*}/../lib.sh"
# shellcheck source=selftests/store-lib.sh
. "${0%/*}/../store-lib.sh"

test_help_covers_every_command() {
	local names name
	assert_match "$(urbd --version)" '^urbd [0-9]+\.[0-9]+\.[0-9]+$'
	mapfile -t names < <(urbd --help | sed -nE 's/^  ([a-z-]+( [a-z-]+)*).*/\1/p')
	assert_match "${names[*]}" 'create .*scrub .*store grow'
	for name in "${names[@]}"; do
		# shellcheck disable=SC2086 # a name may have several words
		assert_match "$(urbd help $name)" "^usage: urbd $name.*Example:"
	done
	assert_eq "$(urbd rm --help)" "$(urbd help remove)"
	assert_match "$(urbd help store)" 'store create.*store grow'
	assert_match "$(urbdd --help)" 'memory_target .*512M'
}

test_a_garbled_command_line_exits_with_1() {
	exits 1 'no command was given' urbd --pool rbd
	exits 1 "unknown command 'bogus'" urbd bogus
	exits 1 "'store' is not a whole command" urbd store
	exits 1 "unrecognised option '--bogus'" urbd create a --bogus
	exits 1 "unrecognised option '--allow'" urbd resize a -s 1 --allow
	exits 1 'too many arguments' urbd create a b -s 1
	exits 1 '--size needs a value' urbd create a --size
	exits 1 'more than once' urbd create a -s 1 -s 2
	exits 1 "'ten' is not a size" urbd create a -s ten
	exits 1 'too large' urbd create a -s 16E
	exits 1 'use plain, json or xml' urbd ls --format yaml
	exits 22 'needs --format json' urbd ls --pretty-format
}

test_ls_lists_by_name() {
	serve
	assert_eq "$(urbd ls)$(urbd ls -l)" ''
	assert_eq "$(urbd ls --format json)" '[]'
	urbd create b -s 1500
	urbd -p rbd create --image a --size=10GiB
	urbd create rbd/long-name -s 1000B
	assert_eq "$(urbd list rbd)" $'a\nb\nlong-name'
	assert_eq "$(urbd ls -l | sed 's/ *$//')" "\
NAME       SIZE     PARENT  FMT  PROT  LOCK
a           10 GiB            2
b          1.5 GiB            2
long-name   1000 B            2"
	assert_eq "$(field '.[1] | del(.id)' ls -l)" \
		'{"image":"b","size":1572864000,"format":2}'
	exits 2 "pool 'other' does not exist" urbd ls other
	exits 2 "namespace 'n' does not exist" urbd ls --namespace n
	exits 5 'cannot write the output' sh -c 'urbd ls >/dev/full'
}

# More than one page of the listing.
test_many_creations_at_once_are_all_listed() {
	serve
	seq -w 260 | ASAN_OPTIONS+=:detect_leaks=0 xargs -P 8 -n 1 urbd create -s 1
	kill_daemon
	start_daemon
	assert_eq "$(urbd ls)" "$(seq -w 260)"
}

test_info_shows_the_layout() {
	local id
	serve
	urbd create b -s 100 --object-size 64K --stripe-unit 16K --stripe-count 4
	id=$(field .id info b)
	assert_eq "$(urbd info b | grep -v _timestamp)" "rbd image 'b':
	size 100 MiB in 1600 objects
	order 16 (64 KiB objects)
	snapshot_count: 0
	id: $id
	block_name_prefix: rbd_data.$id
	format: 2
	features: layering, striping, exclusive-lock, object-map, fast-diff, deep-flatten
	op_features:$(printf ' ')
	flags:$(printf ' ')
	stripe unit: 16 KiB
	stripe count: 4"
	urbd create a -s 1025K --order 12
	assert_eq "$(field '[.name, .size, .objects, .order, .object_size]' info a)" \
		'["a",1049600,257,12,4096]'
	assert_eq "$(field 'has("stripe_unit")' info a --pretty-format)" false
	(($(date +%s) - $(date +%s -d "$(field .create_timestamp info a)") < 600))
	assert_match "$(urbd create c -s 1 --object-size 3M 2>&1)" 'rounded .* 4 MiB'
}

test_features_follow_the_flags() {
	serve
	urbd create a -s 1 --image-shared
	assert_eq "$(field .features info a)" '["layering","deep-flatten"]'
	urbd create b -s 1 --image-feature object-map --image-feature Exclusive-Lock,striping
	assert_eq "$(field .features info b)" '["exclusive-lock","object-map","fast-diff"]'
	exits 22 'needs exclusive-lock' urbd create c -s 1 --image-feature object-map
	exits 1 "unknown feature 'bogus'" urbd create c -s 1 --image-feature bogus
	exits 95 "'journaling' is not supported" urbd create c -s 1 --image-feature journaling
	exits 95 '--journal-pool is not supported' urbd create c -s 1 --journal-pool p
	exits 1 'format 1 is not supported' urbd create c -s 1 --image-format 1
}

test_a_refused_creation_changes_nothing() {
	serve
	urbd create a -s 1
	exits 17 'already exists' urbd create a -s 2
	exits 22 'must specify --size' urbd create b
	exits 22 'name was not specified' urbd create -s 1
	exits 22 'named twice' urbd create b --image c -s 1
	exits 22 'at most 1 EiB' urbd create b -s 2E
	exits 22 'not a snapshot' urbd create b@s -s 1
	exits 22 'a spec is' urbd create a/b/c/d -s 1
	exits 2 "pool 'p' does not exist" urbd create p/b -s 1
	exits 2 "namespace 'n' does not exist" urbd create rbd/n/b -s 1
	exits 1 'from 12 to 25' urbd create b -s 1 --order 26
	exits 33 'between 4K and 32M' urbd create b -s 1 --object-size 64M
	exits 22 'disagree' urbd create b -s 1 --object-size 1M --order 22
	exits 22 'give both' urbd create b -s 1 --stripe-count 2
	exits 22 'must divide' urbd create b -s 1 --stripe-unit 3000 --stripe-count 2
	exits 22 'must divide' urbd create b -s 1 --stripe-unit 4097M --stripe-count 2
	exits 22 'at least 512' urbd create b -s 1 --stripe-unit 256 --stripe-count 2
	exits 22 'at least 1' urbd create b -s 1 --stripe-unit 4K --stripe-count 0
	exits 22 'below 2\^32' urbd create b -s 1 --stripe-unit 4K --stripe-count 4294967297
	assert_eq "$(field 'map([.image, .size])' ls -l)" '[["a",1048576]]'
}

test_printable_names_work_and_control_characters_do_not() {
	# shellcheck disable=SC2016 # meant literally
	local name names=('my "disk"' 'диск 💾' '$(x) %s \n' '-dash' "$(printf '%0255d' 1)")
	serve
	for name in "${names[@]}"; do
		urbd create -s 1 -- "$name"
		assert_eq "$(field .name info --image "$name")" "$name"
		assert_eq "$(urbd ls)" "$name"
		urbd ls -l | grep -F -- "$name "
		urbd rm -- "$name"
	done
	exits 22 'byte 0x1b' urbd create $'a\e[2J' -s 1
	exits 22 'byte 0x0d' urbd create $'a\r' -s 1
	exits 22 'byte 0xe9' urbd create $'caf\xe9' -s 1
	exits 36 'longer than 255' urbd create "$(printf '%0256d' 1)" -s 1
	exits 22 'byte 0x1b' urbd ls $'a\e'
}

test_a_missing_image_exits_with_2() {
	local command
	serve
	for command in info status rm scrub; do
		exits 2 "image 'rbd/a' does not exist" urbd "$command" a
	done
	exits 2 'does not exist' urbd resize a -s 1
	urbd create a -s 1
	exits 2 "no snapshot 's'" urbd info a --snap s
	exits 22 'not a snapshot' urbd rm a@s
	assert_eq "$(urbd ls)" a
}

test_shrinking_and_growing_again_gives_zeros() {
	serve
	urbd create a -s 8 --object-size 1M --stripe-unit 64K --stripe-count 3
	image_io a 'write -P 7 0 8M'
	exits 22 'pass --allow-shrink' urbd resize a -s 1
	exits 22 'equal to the original' urbd resize a -s 8
	assert_eq "$(urbd resize a -s 1501K --allow-shrink --no-progress 2>&1)" ''
	assert_eq "$(nbdinfo --size "$(nbd_uri a)")" $((1501 * 1024))
	kill_daemon
	start_daemon
	assert_match "$(urbd resize a -s 5T 2>&1)" '100% complete...done'
	image_io a 'read -P 7 0 1501K' 'read -P 0 1501K 8M'
}

is_locked() {
	[ "$(field '.[0].lock_type' ls -l)" = exclusive ]
}

test_status_names_the_writer_that_blocks_removal() {
	serve
	urbd create a -s 8
	assert_eq "$(urbd status a)" 'Watchers: none'
	hold_open a 'write 0 4k'
	wait_until is_locked
	assert_match "$(urbd status a)" "watcher=nbd pid=$holder .holds the exclusive lock"
	assert_eq "$(field '.watchers | map([.client, .lock_holder])' status a)" "[[$holder,true]]"
	exits 16 "in use by an NBD client .process $holder" urbd rm a
	urbd resize a -s 16
	kill -KILL "$holder"
	wait "$holder" || true
	urbd rm a
	assert_eq "$(urbd ls)" ''
}

test_the_command_line_starts_without_the_large_libraries() {
	local libraries
	libraries=$(ldd "$URBD_BUILD/urbd")
	assert_match "$libraries" libjson-c
	[[ ! $libraries =~ libnbd|libkmod|libmount|librocksdb|libsystemd ]] || fail "$libraries"
}

run_tests "$@"
