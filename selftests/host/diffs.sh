#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# diff, du, object maps, features and sparsify.
# shellcheck source=selftests/nbd-lib.sh
. "${0%/*}/../nbd-lib.sh"

snap() {
	urbd snap create "$1" --no-progress
}

# extents DIFF_ARGUMENT...: as OFFSET+LENGTH for data and OFFSET-LENGTH for
# zeros, in KiB.
extents() {
	urbd diff "$@" --format json | jq -r 'map("\(.offset / 1024)" +
		{true: "+", false: "-"}[.exists] + "\(.length / 1024)") | join(" ")'
}

# used DU_ARGUMENT...: of each row, in KiB.
used() {
	urbd du "$@" --format json | jq -r '[.images[].used_size / 1024] | join(" ")'
}

# states SPEC: a letter for each object: N for none, E or C for clean.
states() {
	urbd object-map dump "$1" --format json | jq -j '.[] |
		{NONEXISTENT: "N", EXISTS: "E", EXISTS_CLEAN: "C"}[.state] * .count'
}

features() {
	urbd info disk --format json | jq -r '.features | join(" ")'
}

# assert_diff_applies IMAGE SNAP [FLAG]: the diff turns the snapshot into the head.
assert_diff_applies() {
	local offset length type
	nbdcopy "$(nbd_uri "$1@$2")" old.raw
	nbdcopy "$(nbd_uri "$1")" new.raw
	truncate --reference new.raw old.raw
	urbd diff "$1" --from-snap "${@:2}" | tail -n +2 >rows
	while read -r offset length type; do
		[ "$type" = data ] && type=new.raw || type=/dev/zero
		dd if="$type" of=old.raw skip="${offset}B" seek="${offset}B" \
			count="${length}B" bs=1M conv=notrunc status=none
	done <rows
	cmp old.raw new.raw
}

test_diff_lists_changed_blocks_or_objects() {
	serve_disk 42M
	assert_eq "$(urbd diff disk)$(urbd diff disk --format json)" "[]"
	qio "$disk" "write 4092k 8k" "write 12M 4M" "write 41M 512"
	snap disk@one
	qio "$disk" "write 64k 4k" "discard 12M 4M" "write -P 0 4M 4k"
	assert_eq "$(extents disk@one)" "4092+4 4096+4 12288+4096 41984+4"
	assert_eq "$(extents disk)" "64+4 4092+4 41984+4"
	assert_eq "$(extents disk --from-snap one)" "64+4 4096-4 12288-4096"
	assert_eq "$(extents disk --whole-object)" "0+4096 4096+4096 40960+2048"
	assert_eq "$(extents --image disk --snap one --from-snap one)" ""
}

test_diff_and_du_name_what_is_missing() {
	local command
	serve_disk 8M
	snap disk@one
	snap disk@two
	for command in diff du; do
		refused "no snapshot 'none'" urbd "$command" disk --from-snap none
		assert_eq "$status" 2
		refused "none" urbd "$command" disk@none
		assert_eq "$status" 2
		refused "'two' is newer than 'one'" urbd "$command" disk@one --from-snap two
		assert_eq "$status" 22
		refused "image name was not specified" urbd "$command" --from-snap one
	done
	refused "pool" urbd du -p none
}

test_a_diff_has_the_zeros_of_a_shrink_then_grow() {
	serve_disk 16M
	qio "$disk" "write 0 16M"
	snap disk@one
	urbd resize disk --size 5000K --allow-shrink --no-progress
	urbd resize disk --size 20M --no-progress
	assert_eq "$(extents disk --from-snap one)" "5000-3192 8192-4096 12288-4096"
	assert_diff_applies disk one
	assert_diff_applies disk one --whole-object
}

test_a_clones_diff_has_its_parents_data_and_its_own_discards() {
	serve_disk 16M
	qio "$disk" "write 1M 2M" "write 9M 4k"
	snap disk@one
	urbd clone disk@one child --object-size 1M --stripe-unit 256K --stripe-count 2
	snap child@one
	qio "$(nbd_uri child)" "discard 1M 1792k" "write 12M 4k"
	assert_eq "$(extents child)" "2816+256 9216+4 12288+4"
	assert_eq "$(used child --exact)" "0 4"
	assert_diff_applies child one
	assert_diff_applies child one --whole-object
}

test_a_diff_spans_a_rollback() {
	serve_disk 8M
	qio "$disk" "write -P 1 0 8k"
	snap disk@one
	qio "$disk" "write -P 2 4k 8k"
	snap disk@two
	urbd snap rollback disk@one --no-progress
	assert_eq "$(extents disk --from-snap two)" "4+4 8-4"
	assert_eq "$(extents disk --from-snap one)" ""
}

# has_changes DIFF_ARGUMENT...
has_changes() {
	[ -n "$(urbd diff "$@")" ]
}

test_snapshots_under_load_cut_their_diffs_exactly() {
	local writer n
	serve_disk 16M
	fio --name=load --ioengine=nbd --uri="$disk" --rw=randwrite --iodepth=16 \
		--rate_iops=1500 --refill_buffers --time_based --runtime=100 \
		--thread >fio.out &
	writer=$!
	defer kill "$writer"
	wait_until has_changes disk
	for n in 1 2 3; do
		snap "disk@$n"
		urbd object-map check disk --no-progress
		wait_until has_changes disk --from-snap "$n"
	done
	kill "$writer"
	for n in 1 2 3; do
		nbdcopy "$(nbd_uri "disk@$n")" "$n.raw"
	done
	for n in 2 3; do
		python3 - $((n - 1)).raw "$n.raw" >differing <<-'END'
			import sys
			old, new = (open(name, "rb").read() for name in sys.argv[1:])
			for at in range(0, len(new), 4096):
			    if old[at:at + 4096] != new[at:at + 4096]:
			        print(at)
		END
		urbd diff "disk@$n" --from-snap $((n - 1)) --format json |
			jq '.[] | range(.offset; .offset + .length; 4096)' >listed
		[ -s listed ]
		cmp differing listed
	done
}

test_extents_ascend_past_2_tib_in_a_striped_image() {
	serve_disk 3T --stripe-unit 64K --stripe-count 4
	qio "$disk" "write 2T 4k" "write 4G 4k" "write 2097148k 8k" "write 256k 4k" \
		"write 64k 4k"
	assert_eq "$(extents disk)" \
		"64+4 256+4 2097148+4 2097152+4 4194304+4 2147483648+4"
}

# With this striping, one sector in two is in a block of data: 81,920 extents.
test_a_long_diff_comes_in_pages_and_waits_for_its_reader() {
	serve_disk 80M --stripe-unit 512B --stripe-count 2 --object-size 4K
	python3 -c 'import sys; sys.stdout.write(("x" * 512 + "\0" * 512) * 81920)' >in.raw
	nbdcopy in.raw "$disk"
	snap disk@one
	urbd diff disk | awk 'NR > 1 && ($1 != (NR - 2) * 1024 || $2 != 512) { exit 1 }
		END { if (NR != 81921) exit 1 }'

	mkfifo slow
	urbd diff disk@one --format json >slow 2>errors &
	exec 3<slow
	read -r -n 1 -u 3
	urbd snap rm disk@one --no-progress
	snap disk@one
	cat <&3 >partial
	if wait $!; then
		fail "the diff went on in another snapshot"
	fi
	assert_match "$(<errors)" "replaced meanwhile"
	refused . jq . partial

	urbd diff disk --format json >slow 2>errors &
	exec 3<slow
	read -r -n 1 -u 3
	urbd snap rollback disk@one --no-progress
	cat <&3 >partial
	if wait $!; then
		fail "the diff went on after a rollback"
	fi
	assert_match "$(<errors)" "rolled back"
}

test_du_counts_what_each_snapshot_adds() {
	serve_disk 42M
	qio "$disk" "write 0 8k" "write 41M 4k"
	snap disk@one
	qio "$disk" "write 4k 4k" "write 20M 1M"
	snap disk@two
	qio "$disk" "discard 20M 4M"
	urbd create empty --size 0
	assert_eq "$(used disk)" "6144 8192 0"
	assert_eq "$(used disk --exact)" "12 1028 0"
	assert_eq "$(used disk@two --from-snap one --exact)" "1028"
	assert_eq "$(used disk@two --from-snap two)" ""
	assert_eq "$(used --merge-snapshots --exact)" "1040 0"
	assert_eq "$(urbd du --format json | jq .total_used_size)" $((14 << 20))
}

test_the_map_survives_a_killed_daemon() {
	serve_disk 16M
	qio "$disk" "write 0 8M"
	snap disk@one
	qio "$disk" "write 4M 4k" "write 12M 4k"
	kill_daemon
	start_daemon
	assert_eq "$(states disk) $(states disk@one)" "CENE EENN"
	assert_match "$(urbd object-map check disk 2>&1)" "Check: 100% complete...done"
	assert_eq "$(urbd object-map rebuild disk@one --no-progress 2>&1)" ""
	assert_eq "$(urbd object-map dump disk@one)" "Object  Count  State
0       2      EXISTS
2       2      NONEXISTENT"
	refused "not both" urbd object-map dump disk --raw --format json
	urbd create vast --size 1T --object-size 4K
	refused "at most 256000000" urbd object-map dump vast
}

test_features_change_by_the_rules_of_rbd_and_no_answer_does() {
	local before
	serve_disk 16M
	qio "$disk" "write -P 0 0 4k" "write 8M 4k"
	before=$(urbd du disk && urbd diff disk --whole-object)
	refused "object-map needs exclusive-lock" urbd feature disable disk exclusive-lock
	refused "already enabled" urbd feature enable disk fast-diff
	refused "cannot be disabled" urbd feature disable disk layering
	refused "not supported" urbd feature enable disk journaling
	refused "unknown feature 'fast'" urbd feature enable disk fast
	refused "at least one" urbd feature enable disk
	urbd feature disable disk exclusive-lock object-map fast-diff deep-flatten
	kill_daemon
	start_daemon
	assert_eq "$(features)" layering
	assert_eq "$(urbd du disk && urbd diff disk --whole-object)" "$before"
	refused "lacks the feature object-map" urbd object-map check disk
	refused "lacks the feature object-map" urbd object-map dump disk
	refused "needs exclusive-lock" urbd feature enable disk object-map
	refused "cannot be enabled" urbd feature enable disk deep-flatten
	qio "$disk" "write 12M 4k"
	urbd feature enable --image disk Exclusive-Lock,fast-diff
	assert_eq "$(features)" "layering exclusive-lock object-map fast-diff"
	assert_eq "$(states disk)" ENEE
}

test_sparsify_empties_the_map_of_zeros_while_another_holds_the_lock() {
	serve_disk 14M
	qio "$disk" "write -P 0 0 14M" "write -P 7 8188k 4k"
	assert_eq "$(states disk)" EEEE
	linger holder 1 go=disk write=5000000,1 data=1,1 reply
	urbd sparsify disk --sparse-size 64K
	assert_eq "$(states disk) $(used disk)" "NENN 4096"
	qio "$disk" "read -P 7 8188k 4k"
	refused "power of two" urbd sparsify disk --sparse-size 12K
	refused "power of two" urbd sparsify disk --sparse-size 8M
	refused "not a snapshot" urbd sparsify disk@one
}

run_tests "$@"
