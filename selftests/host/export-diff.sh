#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# export-diff, import-diff and merge-diff. Exit codes are those of rbd 16.2.

# shellcheck source=selftests/stream-lib.sh
. "${0%/*}/../stream-lib.sh"

# send SPEC TARGET [EXPORT_OPTION...]
send() {
	urbd export-diff "$1" - "${@:3}" | urbd import-diff - "$2"
}

send_history() {
	urbd create "$2" --size 1
	send "$1@s1" "$2" "${@:3}"
	send "$1@s2" "$2" --from-snap s1 "${@:3}"
	urbd snap protect "$2@s2"
	send "$1@s3" "$2" --from-snap s2 "${@:3}"
	send "$1" "$2" --from-snap s3 "${@:3}"
	same_history "$1" "$2"
}

test_diffs_carry_writes_discards_and_a_shrink_then_grow() {
	serve
	make_history a
	send_history a b
	urbd export-diff a@s2 small --from-snap s1
	(($(stat -c %s small) < 4200))
}

test_whole_object_diffs_of_a_striped_image_do_too() {
	serve
	make_history a --object-size 1M --stripe-unit 64K --stripe-count 3
	send_history a b --whole-object
	urbd export-diff a@s2 large --from-snap s1 --whole-object
	(($(stat -c %s large) > 500000))
}

test_a_clones_diffs_have_its_parents_data_and_its_discards() {
	serve
	urbd create parent --size 8M
	scribble parent 0 8388608
	urbd snap create parent@base
	urbd clone parent@base a
	urbd snap create a@s
	image_io a 'discard -q 4M 4M' 'write -qz 1000 5000'
	urbd create b --size 1
	send a@s b
	alike parent@base b
	send a b --from-snap s
	alike a b
}

test_a_diff_across_a_rollback_undoes_the_other_branch() {
	serve
	make_history a
	urbd deep cp a@s3 b
	urbd snap rollback a@s1
	send a b --from-snap s3
	alike a b
}

test_merged_diffs_equal_their_parts() {
	serve
	make_history a
	urbd export-diff a@s1 1
	urbd export-diff a@s2 2 --from-snap s1
	urbd export-diff a@s3 3 --from-snap s2
	urbd merge-diff 2 3 23
	urbd merge-diff 1 2 - | urbd merge-diff - 3 --path 123
	urbd create b --size 1
	urbd import-diff 123 b
	alike a@s3 b@s3
	urbd deep cp a@s1 c
	urbd import-diff 23 c
	alike a@s3 c@s3
	exits 22 "1 ends at snapshot 's1', but 3 starts from snapshot 's2'" urbd merge-diff 1 3 out
	urbd export-diff a whole
	exits 22 'ends at the head, but whole starts from nothing' urbd merge-diff whole whole out
	exits 74 'is truncated' urbd merge-diff <(head -c -1 1) 2 out
	exits 17 'already exists' urbd merge-diff 1 2 3
	exits 22 'only one' urbd merge-diff - - out
	exits 22 'second diff was not specified' urbd merge-diff 1
	[ ! -e out ]
}

test_diffs_merge_and_apply_past_2_gib_4_gib_and_2_tib() {
	local offset
	serve
	urbd create a --size 2049G
	for offset in 2 4 2048; do
		scribble a $(((offset << 30) - 5000)) 10000
	done
	urbd snap create a@s1
	urbd deep cp a b
	image_io a "write -q -P 1 $(((4 << 30) - 100)) 200" 'discard -q 2047M 2M'
	urbd snap create a@s2
	image_io a "write -q -P 2 $((4 << 30)) 300" "write -q -P 3 $((2 << 40)) 1"
	urbd merge-diff <(urbd export-diff a@s2 - --from-snap s1) \
		<(urbd export-diff a - --from-snap s2) - | urbd import-diff - b
	urbd export a a.raw
	urbd export b b.raw
	qemu-img compare -qf raw -F raw a.raw b.raw
	image_io b "read -q -P 2 $((4 << 30)) 300" "read -q -P 3 $((2 << 40)) 1"

	urbd import-diff <(spell_diff f=s1 s=$((5 << 30)) z=0=$((5 << 30))) b
	assert_eq "$(data_in b)" ''
}

test_overlapping_extents_take_effect_in_order() {
	serve
	urbd create a --size 1
	urbd import-diff <(spell_diff s=8 w=4=efgh w=0=abcdX z=1=2 w=2=Y) a
	holds a <(printf 'a\0YdXfgh')
}

test_a_diff_protects_its_end_snapshot() {
	serve
	urbd create a --size 1
	{
		echo 'rbd diff v2'
		printf t && le 8 5 && le 4 1 && printf x
		printf p && le 8 8 && le 1 1
		printf s && le 8 8 && le 8 4096
		printf e
	} | urbd import-diff - a
	kill_daemon
	start_daemon
	assert_eq "$(snapshots a)" x:4096:true
}

# during_export COMMAND...: runs it while a's format 2 export into "stream" is
# held up in its first snapshot. Leaves the export's exit status in $result.
during_export() {
	local exporter
	mkfifo fifo
	urbd export --export-format 2 a - >fifo 2>errors &
	exporter=$!
	exec 3<fifo
	dd bs=4096 count=1 iflag=fullblock status=none <&3 >stream
	"$@"
	cat <&3 >>stream
	result=0
	wait "$exporter" || result=$?
}

swap_s2_and_s3() {
	urbd snap rename a@s2 a@spare
	urbd snap rename a@s3 a@s2
	urbd snap rename a@spare a@s3
}

test_an_export_keeps_to_its_snapshots_through_renamings() {
	serve
	make_history a
	during_export swap_s2_and_s3
	assert_eq "$result" 0
	swap_s2_and_s3
	urbd import --export-format 2 stream b
	same_history a b
}

replace_s3() {
	urbd snap rm a@s3
	urbd snap create a@s3
}

test_an_export_fails_if_a_snapshot_is_replaced() {
	serve
	make_history a
	during_export replace_s3
	assert_eq "$result" 116
	assert_match "$(<errors)" "snapshot 'rbd/a@s3' was removed meanwhile"
}

test_export_diff_refuses_a_bad_start() {
	serve
	make_history a
	exits 2 none urbd export-diff a out --from-snap none
	exits 22 s2 urbd export-diff a@s1 out --from-snap s2
	[ ! -e out ]
	assert_eq "$(urbd export-diff a - --from-snap none | wc -c)" 0
}

# Leaves b at s1, and in "good" a long diff that also resizes.
prepare_target() {
	serve
	urbd create a --size 8M
	scribble a 0 8388608
	urbd snap create a@s1
	urbd deep cp a b
	urbd resize a --size 40M
	scribble a 1M 40000000
	urbd snap create a@s2
	urbd export-diff a@s2 good --from-snap s1
	before=$(state b)
}

# rejects STATUS EXTENDED_REGEX: a diff on the input, which leaves b alone.
rejects() {
	cat >bad
	exits "$1" "$2" urbd import-diff bad b
	assert_eq "$(state b)" "$before"
}

test_a_bad_diff_leaves_the_target_as_it_was() {
	prepare_target
	rejects 74 'bad is empty' </dev/null
	rejects 22 'wrong banner' <<<'some other file'
	head -c 100000 good | gzip | rejects 22 'pipe it through zcat'
	head -c 30000000 good | rejects 74 'truncated: it stops after 30000000 bytes'
	head -c -1 good | rejects 74 truncated
	{ head -c -1 good && echo x; } | rejects 74 'unknown tag 0x78'
	{ cat good && echo; } | rejects 74 'trailing bytes'
	spell_diff f=s1 s=4096 w=0=abc w=4095=de | rejects 74 'out of range'
	spell_diff f=s0 s=4096 | rejects 22 "start snapshot 's0' does not exist"
	spell_diff f=s1 t=s1 s=4096 | rejects 17 "end snapshot 's1' already exists"
	spell_diff f=s1 t=x/y s=4096 | rejects 22 'x/y'
	spell_diff s=4096 w=0=abc | rejects 22 'starts from an empty image'
	urbd snap limit set b --limit 1
	rejects 122 limit <good
	urbd snap limit clear b
	exits 22 snapshot urbd import-diff good b@s1
	urbd import-diff good b
	alike a@s2 b@s2
}

test_a_killed_import_diff_leaves_the_target_as_it_was() {
	prepare_target
	stall good 30000000 urbd import-diff - b
	assert_eq "$(state b)" "$before"
	refused 'not permitted' image_io b 'write 0 4K'
	kill -KILL "$stalled"
	ends_with 137
	assert_eq "$(state b)" "$before"

	stall good 30000000 urbd import-diff - b
	kill_daemon
	exec 3>&-
	wait "$stalled" && fail 'the import succeeded'
	start_daemon
	assert_eq "$(state b)" "$before"
	urbd import-diff good b
	kill_daemon
	start_daemon
	alike a@s2 b@s2
	alike a b
}

has_writer() {
	[ "$(field '.watchers | any(.lock_holder)' status "$1")" = true ]
}

test_an_image_with_a_writer_takes_no_diff() {
	prepare_target
	hold_open b 'write -q 1M 4K'
	wait_until has_writer b
	exits 16 'in use|writ|lock' urbd import-diff good b
}

test_a_target_that_drifted_is_refused_unless_the_result_is_right() {
	prepare_target
	image_io b 'write -q -P 1 1044480 8192'
	before=$(state b)
	rejects 22 "changed since the start snapshot 's1' .at offset 10444.*snap rollback rbd/b@s1" <good

	urbd snap rollback b@s1
	urbd resize b --size 512K --allow-shrink
	before=$(state b)
	rejects 22 'changed since the start snapshot' <good

	urbd snap rollback b@s1
	image_io b 'write -q -P 1 1M 8192'
	urbd import-diff good b
	alike a@s2 b@s2

	urbd import-diff <(spell_diff f=s2 s=41943040 w=100=abc) b
	urbd import-diff <(spell_diff f=s2 s=41943040 w=102=z w=99=wxy) b
	before=$(state b)
	spell_diff f=s2 s=41943040 w=99=wx w=102=z | rejects 22 'at offset 101'
}

run_tests "$@"
