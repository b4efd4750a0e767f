#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What holds the daemon's memory, and the caches' share of memory_target.
# shellcheck source=selftests/nbd-lib.sh
. "${0%/*}/../nbd-lib.sh"

# A sanitizer's own memory is most of its process's.
PATH=$top/build:$PATH

# serve [URBDD_OPTION...]
serve() {
	make_store 256M
	start_daemon --set memory_target=128M "$@"
	urbd create disk --size 1T
	disk=$(nbd_uri disk)
}

# Each miss brings in 16 pages while there is room.
fill_the_cache() {
	urbd bench disk --io-type read --io-pattern rand --io-size 4K --io-total 10M
}

# weighs JQ_CONDITION: on MiB, by the names of pools, "total" and "resident".
weighs() {
	urbd mempools --format json | jq -ce "(.pools | map({(.name): .bytes}) | add) +
		{total: .total_bytes, resident: .resident_bytes} |
		map_values(. / 1048576) | ., ($1)"
}

# To within a tenth. Stacks, rings and malloc's own are some MiB that vary from
# run to run, and the daemons here are too small to drown them.
is_accounted_for() {
	weighs '(.resident - .total | fabs) < .resident / 10 + 3'
}

scatter() {
	fio --name=load --ioengine=nbd --uri="$(nbd_uri disk)" --rw="$1" --bs=4k \
		--iodepth=32 --size=1T --number_ios=60000 --norandommap >/dev/null
}

test_mempools_account_for_the_resident_memory() {
	make_store 1G
	start_daemon --set memory_target=128M
	urbd create disk --size 1T
	is_accounted_for
	scatter randwrite
	is_accounted_for
	scatter randread
	is_accounted_for
	urbd mempools --format json | jq -e '.total_bytes == ([.pools[].bytes] | add) and
		(.pools[] | select(.name == "index") | .items > 1000)'
}

test_the_caches_give_way_to_buffers_and_their_memory_goes_back() {
	local before
	serve
	fill_the_cache
	before=$(weighs '.index > 25 and .nbd_buffers < 9' | jq -s '.[0].resident')
	qio "$disk" 'write -P 7 0 32M'
	wait_until weighs ".nbd_buffers >= 32 and .resident < $before + 16"
	fill_the_cache
	weighs '.index > 10 and .index < 20'
	is_accounted_for
	qio "$disk" 'read -P 7 0 32M'
}

test_each_connections_buffers_are_accounted_for() {
	local during
	serve
	linger crowd 500 go=disk write=0,16K data=16K,1 reply
	during=$(weighs .nbd_buffers | tail -1)
	kill "$client"
	wait_until weighs ".nbd_buffers < $during - 3"
}

test_cache_size_limits_the_caches() {
	serve --set cache_size=8M
	fill_the_cache
	weighs '.index > 2 and .index + .rocksdb_cache < 8'
	refused 'cache_size.*not between 8 MiB' urbdd --store "$store" --set cache_size=1M
}

run_tests "$@"
