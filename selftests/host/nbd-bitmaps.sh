#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Snapshots as dirty bitmaps, for the clients that backup tools are built on.
# shellcheck source=selftests/nbd-lib.sh
. "${0%/*}/../nbd-lib.sh"

# dirty SPEC SNAP: the dirty ranges that nbdinfo sees, as OFFSET+LENGTH in KiB.
dirty() {
	nbdinfo --map="qemu:dirty-bitmap:$2" --json "$(nbd_uri "$1")" | jq -r '
		map(select(.type == 1) | "\(.offset / 1024)+\(.length / 1024)") | join(" ")'
}

test_nbd_offers_each_older_snapshot_as_a_dirty_bitmap() {
	local server=driver=nbd,server.type=unix,server.path=$URBD_RUN_DIR/nbd.sock
	local changes="4+8 8192+1024 5242880+4"
	serve_disk 6G --stripe-unit 64K --stripe-count 3
	qio "$disk" "write 0 16M"
	urbd snap create disk@one --no-progress
	qio "$disk" "write 4k 4k" "discard 8k 4k" "discard 8M 1M" "write 5G 512"
	urbd snap create disk@two --no-progress
	qio "$disk" "write 20M 4k"
	assert_eq "$(dirty disk@two one)" "$changes"
	assert_eq "$(dirty disk two)" 20480+4
	assert_eq "$(qemu-img map --output=json --image-opts \
		"$server,export=disk@two,x-dirty-bitmap=qemu:dirty-bitmap:one" | jq -r '
		map(select(.data | not) | "\(.start / 1024)+\(.length / 1024)") | join(" ")')" \
		"$changes"
	assert_eq "$(nbdinfo --json "$(nbd_uri disk@two)" | jq -c '.exports[0].contexts')" \
		'["base:allocation","qemu:dirty-bitmap:one"]'
	refused "does not support" dirty disk@one two
	refused "does not support" dirty disk none
}

test_one_request_gets_several_bitmaps_even_of_a_removed_snapshot() {
	serve_disk 1M
	qio "$disk" "write 0 8k"
	urbd snap create disk@one --no-progress
	qio "$disk" "write 8k 4k"
	urbd snap create disk@two --no-progress
	mkfifo requests
	nbd-status "$disk" qemu:dirty-bitmap:{two,one} base:allocation <requests >answers &
	exec 3>requests
	wait_until test -s answers
	urbd snap rm disk@one --no-progress
	qio "$disk" "discard 0 4k"
	echo 1000 20000 >&3
	exec 3>&-
	wait $!
	assert_eq "$(<answers)" "ready
base:allocation 3096=3 8192=0 8712=3
qemu:dirty-bitmap:two 3096=1 16904=0
qemu:dirty-bitmap:one 3096=1 4096=0 4096=1 8712=0"
}

run_tests "$@"
