#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# export, import, cp and deep cp. Exit codes are those of rbd 16.2.

# shellcheck source=selftests/stream-lib.sh
. "${0%/*}/../stream-lib.sh"

test_files_and_pipes_of_any_size_pass_unchanged() {
	local size
	serve
	for size in 0 1 4097 1048576 21000001; do
		random "in$size" "$size"
		urbd import "in$size"
		holds "in$size" "in$size"
		urbd export "in$size" "out$size"
		cmp "in$size" "out$size"
		urbd export "in$size" - | urbd import - "piped$size"
		holds "piped$size" "in$size"
	done
}

test_holes_stay_holes_past_4_gib() {
	serve
	truncate -s 2049G in
	random in 8192 $(((2 << 30) - 4096))
	random in 8192 $(((4 << 30) - 4096))
	random in 4096 $((2 << 40))
	dd if=/dev/zero of=in bs=1M count=3 conv=notrunc status=none
	urbd import in a
	assert_eq "$(field 'map(.offset)' diff a)" \
		'[2147479552,2147483648,4294963200,4294967296,2199023255552]'
	urbd cp a b
	urbd export --export-format 2 b - | urbd import --export-format 2 - c
	urbd export c out
	assert_eq "$(stat -c %s out)" "$(stat -c %s in)"
	(($(stat -c %b out) < 200))
	qemu-img compare -qf raw -F raw in out
}

test_a_long_pipe_grows_the_image_and_keeps_no_zeros() {
	serve
	{ head -c 1100M /dev/zero && echo end; } | urbd import - a
	assert_eq "$(field .size info a)" $(((1100 << 20) + 4))
	assert_eq "$(data_in a)" "$((1100 << 20))+4"
}

test_redirections_keep_their_place() {
	serve
	truncate -s 9M in
	random in 300000 1000000
	urbd import in a
	{ echo before && urbd export a - && echo after; } >out
	cmp out <(echo before && cat in && echo after)
	(($(stat -c %b out) < 2000))
	urbd export a - >>out
	cmp out <(echo before && cat in && echo after && cat in)
	random old 9437184
	urbd export a - 1<>old
	cmp old in
	{ dd bs=7 count=1 status=none && urbd import - b; } <out
	holds b <(cat in && echo after && cat in)
	urbd export a /dev/null
	urbd import <(cat in) c
	holds c in
}

test_flags_may_stand_in_for_operands() {
	serve
	urbd pool init other
	random 'my disk' 5000
	urbd import --path "$PWD/my disk" -p other
	urbd import --dest-pool other --dest b 'my disk' --object-size 64K --image-shared --sparse-size 8K
	assert_eq "$(urbd ls other)" $'b\nmy disk'
	assert_eq "$(field '[.order, .features]' info other/b)" '[16,["layering","deep-flatten"]]'
	urbd snap create other/b@s
	urbd cp -p other --image b --snap s c
	urbd export --image c out
	cmp out 'my disk'
	exits 1 'too many arguments' urbd export --image c x y
	exits 1 'must be 1 or 2' urbd export c x --export-format 3
	exits 22 'path was not specified' urbd export c
	exits 22 'destination image name was not specified' urbd cp c
	exits 22 'destination image name was not specified' urbd import -
	exits 22 'names a snapshot' urbd cp c d@s
}

test_progress_is_shown_unless_turned_off() {
	serve
	random in 8000000
	assert_match "$(urbd import in a 2>&1)" 'Importing image: [1-9][0-9]% .*100% complete...done.$'
	assert_match "$(urbd export a out 2>&1)" 'Exporting image: [1-9][0-9]% .*100% complete...done.$'
	assert_match "$(urbd cp a b 2>&1)" 'Image copy: 100% complete...done.$'
	assert_eq "$(urbd export a - --no-progress 2>&1 >/dev/null)" ''
	assert_eq "$(urbd import in c --no-progress 2>&1)" ''
	assert_eq "$(urbd deep cp a d --no-progress 2>&1)" ''
}

test_nothing_that_exists_is_replaced() {
	serve
	echo precious >file
	ln -s nowhere link
	urbd create a --size 1M
	exits 17 'file already exists' urbd export a file
	exits 17 'file already exists' urbd export-diff a file
	exits 17 'link already exists' urbd export a link
	exits 17 'exists' urbd import file a
	exits 17 'exists' urbd cp a a
	assert_eq "$(<file) $(field .size info a)" 'precious 1048576'
}

test_what_is_missing_or_unusable_is_named() {
	serve
	urbd create a --size 1M
	exits 2 'cannot read none: No such file' urbd import none b
	exits 21 'is a directory' urbd import . b
	exits 2 "'rbd/none' does not exist" urbd export none out
	exits 2 none urbd export a@none out
	exits 2 'cannot write none/out' urbd export a none/out
	exits 28 'cannot write /dev/full: No space' urbd export a /dev/full
	exits 22 'is a terminal' script -qec 'urbd export a -' /dev/null
	exits 32 'Broken pipe' bash -o pipefail -c 'urbd export a - | true'
	assert_eq "$(urbd ls) $(ls -A)" 'a store'
}

test_a_stream_is_not_mistaken_for_plain_bytes() {
	serve
	urbd create a --size 1M
	urbd export a full --export-format 2
	urbd export-diff a diff
	exits 22 'use .urbd import --export-format 2' urbd import full b
	exits 22 'use .urbd import-diff' urbd import diff b
	exits 22 'wrong banner' urbd import diff b --export-format 2
	urbd import full b --export-format 1
	holds b full
}

test_a_failed_or_killed_export_leaves_no_file() {
	local signal exporter
	serve
	random in 20000000
	urbd import in a
	mkdir folder
	exits 27 'File too large' prlimit --fsize=5000000 urbd export a folder/out
	mkfifo fifo
	urbd snap create a@one
	urbd export-diff a@one diff
	spell_diff f=one s=20000000 >later
	for signal in TERM KILL; do
		stall diff 15000000 urbd merge-diff - later folder/out
		kill "-$signal" "$stalled"
		ends_with $((128 + $(kill -l "$signal")))
	done
	assert_eq "$(ls -A folder)" ''

	stall diff 15000000 urbd merge-diff - later folder/out
	echo precious >folder/out
	tail -c +15000001 diff >&3
	ends_with 17
	assert_eq "$(<folder/out)" precious

	urbd export a - 2>error | { head -c 1 && kill -KILL "$daemon_pid" && cat; } >/dev/null &
	exporter=$!
	wait "$exporter" && fail 'the export succeeded'
	daemon_pid=
	assert_match "$(<error)" 'daemon closed the connection'
}

space_is_free() {
	(($(field .used_bytes df) <= $1))
}

test_a_killed_import_leaves_no_image_and_no_data() {
	local used
	serve
	used=$(field .used_bytes df)
	random in 60000000
	stall in 50000000 urbd import - a
	assert_eq "$(urbd ls)" ''
	kill -KILL "$stalled"
	ends_with 137
	wait_until space_is_free $((used + (4 << 20)))

	stall in 50000000 urbd import - a
	kill_daemon
	exec 3>&-
	wait "$stalled" && fail 'the import succeeded'
	start_daemon
	assert_eq "$(urbd ls)" ''
	wait_until space_is_free $((used + (4 << 20)))
	urbd import in a
	kill_daemon
	start_daemon
	holds a in
}

test_a_full_store_refuses_imports_and_still_exports() {
	serve 256M
	random in 4000000
	urbd import in a
	exits 28 'store is full' sh -c 'yes | urbd import - b'
	assert_eq "$(urbd ls)" a
	urbd create filler --size 1G
	refused 'No space' image_io filler 'write -P 1 0 256M'
	urbd export a - | cmp - in
}

test_a_head_that_is_written_is_exported_as_one_instant() {
	serve
	random in 60000000
	urbd import in a
	urbd export a - | {
		dd bs=1 count=1 status=none
		image_io a 'write -q -P 1 0 60000000'
		urbd resize a --size 1M --allow-shrink
		assert_eq "$(snapshots a)" ''
		cat
	} | cmp - in
	hold_open a 'write -q -P 2 0 1M'
	wait_until image_io_reads a 2
	urbd cp a b
	alike a b
}

image_io_reads() {
	qemu-io -rf raw -c "read -q -P $2 0 1M" "$(nbd_uri "$1")"
}

test_format_2_carries_snapshots_and_layout() {
	serve
	make_history a --object-size 1M --stripe-unit 64K --stripe-count 3 --image-feature layering
	urbd export a full --export-format 2
	urbd import full b --export-format 2
	same_history a b
	assert_eq "$(layout b)" "$(layout a)"
	assert_match "$(urbd export a@s1 again --export-format 2 2>&1)" 'holds all of rbd/a'
	cmp full again
	urbd import - c --export-format 2 --object-size 8M --stripe-unit 8M --stripe-count 1 <full
	same_history a c
	assert_eq "$(field .order info c)" 23

	exits 74 'is truncated' urbd import <(head -c -1 full) d --export-format 2
	exits 74 'is truncated' urbd import <(head -c 5000000 full) d --export-format 2
	exits 74 'trailing bytes' urbd import <(cat full && echo) d --export-format 2
	assert_eq "$(urbd ls)" $'a\nb\nc'
}

test_cp_copies_one_point_and_deep_cp_all_up_to_it() {
	serve
	make_history a --object-size 1M --stripe-unit 64K --stripe-count 3
	urbd cp a@s2 b
	alike a@s2 b
	assert_eq "$(snapshots b) $(layout b)" " $(layout a)"
	urbd deep cp a c --object-size 64K
	same_history a c
	urbd deep cp a@s2 d
	assert_eq "$(snapshots d)" 's1:8388608:false s2:8388608:true'
	alike a@s2 d
	urbd snap rollback a@s1
	urbd deep cp a e
	same_history a e
}

test_deep_cp_of_a_clone_keeps_its_parent_unless_flattened() {
	local copy
	serve
	urbd create parent --size 8M
	scribble parent 0 8388608
	urbd snap create parent@base
	urbd clone parent@base a
	image_io a 'discard -q 1M 1M' 'write -q -P 7 3000000 100'
	urbd resize a --size 6M --allow-shrink
	urbd resize a --size 9M
	urbd snap create a@s
	scribble a 4M 5000
	urbd deep cp a kept
	urbd deep cp a flat --flatten
	urbd cp a plain
	urbd snap rm parent@base
	scribble parent 0 8388608
	urbd snap create parent@base
	assert_match "$(urbd deep cp a orphan 2>&1)" 'removed, so the copy is flattened'
	for copy in kept flat orphan; do
		alike a "$copy"
		alike a@s "$copy@s"
	done
	alike a plain
	assert_eq "$(field .parent.image info kept) $(field .parent info flat) $(field .parent info plain)" \
		'parent null null'
}

run_tests "$@"
