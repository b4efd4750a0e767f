#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The same writes give the same object maps, diffs and usage as in real Ceph.
# shellcheck source=selftests/lib.sh
. "${0%/*}/../lib.sh"
# shellcheck source=selftests/ceph-lib.sh
. "${0%/*}/../ceph-lib.sh"

both() {
	rbd "$@" 2>/dev/null &
	urbd "$@" 2>/dev/null
	wait $!
}

# change IMAGE "write|trim OFFSET LENGTH"...: in Ceph and in urbd.
change() {
	local image=$1 step kind offset length jobs=()
	for step in "${@:2}"; do
		read -r kind offset length <<<"$step"
		jobs+=(--name=step --stonewall --rw="$kind" --offset="$offset"
			--size="$length" --bs="$length")
	done
	fio --thread --ioengine=rbd --pool=rbd --rbdname="$image" "${jobs[@]}" >/dev/null &
	fio --thread --ioengine=nbd --uri="$(nbd_uri "$image")" "${jobs[@]}" >/dev/null
	wait $!
}

# same_maps IMAGE: the head's and every snapshot's.
same_maps() {
	local object id name
	object=rbd_object_map.$(rbd info "$1" --format json | jq -r .id)
	cmp <(rados -p rbd get "$object" -) <(urbd object-map dump "$1" --raw)
	rbd snap ls "$1" --format json | jq -r '.[] | "\(.id) \(.name)"' >snaps
	while read -r id name; do
		cmp <(rados -p rbd get "$(printf %s.%016x "$object" "$id")" -) \
			<(urbd object-map dump "$1@$name" --raw)
	done <snaps
}

# same ARGUMENT...: the output, but for ids.
same() {
	local no_ids='s/"id":"[0-9a-f]*"/ID/g; s/"snapshot_id":[0-9]*/SNAP/g'
	rbd "$@" | sed "$no_ids" >expected
	urbd "$@" | sed "$no_ids" >actual
	[ -s expected ]
	diff expected actual
}

test_maps_diffs_and_usage_are_those_of_ceph() {
	make_store
	start_daemon

	both create a --size 42M
	change a "write 4092k 8k" "write 12m 12m" "write 41m 4k"
	both snap create a@1
	change a "write 64k 4k" "trim 12m 4m" "trim 16m 1m" "trim 24m 1m" "write 32m 1m"
	both snap create a@2
	both resize a --size 300G
	change a "write 20m 4k" "trim 32m 4m" "write 299g 4k"
	same_maps a
	same diff a@1 --whole-object
	same diff a@2 --from-snap 1 --whole-object --format json
	same diff a --from-snap 2 --whole-object --format json --pretty-format
	same du a
	same du a@2 --from-snap 1 --format json

	rbd snap protect a@1
	both clone a@1 b
	change b "write 0 4k" "trim 12m 4m" "write 28m 4k"
	both snap create b@1
	change b "write 28m 8k" "write 36m 4k"
	same_maps b
	same diff b --from-snap 1 --whole-object
	same du b

	both snap rm a@2
	both resize a --size 18M --allow-shrink
	same_maps a

	both create c --size 17M --stripe-unit 1M --stripe-count 3
	change c "write 1m 4k" "write 16m 4k"
	same_maps c
	same diff c --whole-object
	same du
	same du --merge-snapshots --format json

	both create empty --size 0
	same_maps empty
}

ceph_mib=1024
run_tests_with_ceph "$@"
