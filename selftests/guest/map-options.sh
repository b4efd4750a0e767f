#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# krbd's and rbd-nbd's ways to map, and limits on mapped devices.
# shellcheck source=selftests/lib.sh
. "${0%/*}/../lib.sh"
# shellcheck source=selftests/module-lib.sh
. "${0%/*}/../module-lib.sh"

queue() {
	echo "$(<"/sys/block/${1##*/}/queue/$2")"
}

test_noudev_does_not_wait_for_udev() {
	serve
	mkdir -p bin /run/udev
	touch /run/udev/control
	defer rm -r /run/udev
	# shellcheck disable=SC2016 # the script expands it
	printf '#!/bin/sh\necho "$1" >>asked\n' >bin/udevadm
	chmod +x bin/udevadm
	PATH=$PWD/bin:$PATH urbd map null:1M -o noudev
	[ ! -e asked ]
	PATH=$PWD/bin:$PATH urbd map null:1M
	assert_eq "$(<asked)" settle
}

test_each_option_of_krbd_has_its_effect() {
	local dev
	serve disk
	urbd config pool set rbd rbd_default_map_options queue_depth=7,notrim
	dev=$(urbd map -t krbd disk -o exclusive,noudev --timeout 9)
	assert_eq "$(<"/sys/block/${dev##*/}/mq/0/nr_tags")" 7
	assert_eq "$(queue "$dev" discard_max_bytes) $(attribute "$dev" timeout)" '0 9'
	refused 'not supported' blkdiscard "$dev"
	refused "$dev holds the exclusive lock" urbd map disk
	refused 'unmap it first' urbd feature disable disk exclusive-lock object-map fast-diff
	urbd unmap disk

	dev=$(urbd map disk -o trim -o queue_depth=1)
	assert_eq "$(<"/sys/block/${dev##*/}/mq/0/nr_tags")" 1
	blkdiscard "$dev"
	assert_eq "$(urbd list-mapped)" ''
}

test_the_words_of_rbd_nbd_map_an_nbd_device() {
	local dev
	serve disk
	ln -s "$URBD_BUILD/urbd" rbd-nbd
	dev=$(urbd map disk --try-netlink --timeout 45 -o notrim)
	defer urbd unmap -o force "$dev"
	assert_eq "$(queue "$dev" discard_max_bytes) $(queue "$dev" io_timeout)" '0 45000'
	assert_match "$(./rbd-nbd list-mapped --format json)" "\"device\":\"$dev\",\"image\":\"disk\""
	./rbd-nbd unmap "$dev"
	assert_match "$(./rbd-nbd map disk --read-only)" /dev/nbd
	urbd unmap disk
}

# The last read has 256 pieces, and would time out if each counted.
test_a_device_keeps_to_its_limit_and_counts_whole_requests() {
	local dev started
	serve
	urbd create disk -s 16 --object-size 4K
	dev=$(urbd map disk)
	urbd config image set disk rbd_qos_iops_limit 10
	started=${EPOCHREALTIME/./}
	dd if="$dev" of=/dev/null bs=64K count=12 iflag=direct status=none
	((${EPOCHREALTIME/./} - started >= 1000000)) || fail "twelve reads took under a second"
	urbd config image set disk rbd_qos_iops_limit 1
	timeout 100 dd if="$dev" of=/dev/null bs=1M count=1 iflag=direct status=none
}

run_tests "$@"
