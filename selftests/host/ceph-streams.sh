#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Streams pass from urbd to real rbd and back.

# shellcheck source=selftests/stream-lib.sh
. "${0%/*}/../stream-lib.sh"
# shellcheck source=selftests/ceph-lib.sh
. "${0%/*}/../ceph-lib.sh"

# ceph_has SPEC CEPH_SPEC
ceph_has() {
	rbd export --no-progress "$2" - | holds "$1" /dev/fd/3 3<&0
}

test_plain_bytes_pass_both_ways() {
	serve
	truncate -s 9000001 in
	random in 3000000 4000000
	urbd import in a
	urbd export a - | rbd import --no-progress - plain
	rbd export --no-progress plain - | tee from-ceph | urbd import - b
	cmp in from-ceph
	holds b in
}

test_format_2_passes_both_ways() {
	local point filter='[.order, .stripe_unit, .stripe_count, .features]'
	serve
	make_history a --object-size 1M --stripe-unit 64K --stripe-count 3
	urbd export a - --export-format 2 | rbd import --no-progress - full --export-format 2
	for point in @s1 @s2 @s3 ''; do
		ceph_has "a$point" "full$point"
	done
	assert_eq "$(rbd info full --format json | jq -c "$filter")" "$(layout a)"
	rbd export --no-progress full - --export-format 2 | urbd import - b --export-format 2
	same_history a b
	assert_eq "$(layout b)" "$(layout a)"
}

test_diffs_pass_both_ways_and_merge_on_both_sides() {
	local from to image
	serve
	make_history a
	rbd create diffs --size 1
	urbd create b --size 1
	from=()
	for to in s1 s2 s3; do
		urbd export-diff "a@$to" "our-$to" "${from[@]}"
		rbd import-diff --no-progress "our-$to" diffs
		rbd export-diff --no-progress "diffs@$to" "their-$to" "${from[@]}"
		urbd import-diff "their-$to" b
		alike "a@$to" "b@$to"
		from=(--from-snap "$to")
	done
	ceph_has a@s3 diffs

	rbd merge-diff --no-progress our-s2 our-s3 by-rbd
	urbd deep cp a@s1 c
	urbd import-diff by-rbd c
	urbd merge-diff their-s1 their-s2 - | urbd merge-diff - their-s3 by-urbd
	rbd create merged --size 1
	rbd import-diff --no-progress by-urbd merged
	for image in b c; do
		ceph_has "$image@s3" merged@s3
	done
}

test_what_urbd_cannot_keep_of_a_clone_is_reported() {
	local said
	serve
	random in 100000
	rbd import --no-progress in parent
	rbd snap create --no-progress parent@s
	rbd clone --rbd-default-clone-format 2 parent@s child
	rbd feature enable child journaling
	rbd image-meta set child owner $'me\e[0m'
	rbd export --no-progress child full --export-format 2
	said=$(urbd import full a --export-format 2 --no-progress 2>&1)
	assert_match "$(urbd image-meta get a owner)" '^me.*\[0m$'
	assert_match "$said" "'journaling' is not supported, and is left out"
	holds a in
}

run_tests_with_ceph "$@"
