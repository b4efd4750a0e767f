#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What an operator sees of the daemon.
# shellcheck source=selftests/lib.sh
. "${0%/*}/../lib.sh"

write_and_read() {
	qemu-io -f raw -c 'write -P 1 0 3M' -c flush -c 'read 0 1M' \
		-c 'write -z -u 0 8k' "$(nbd_uri "$1")" >/dev/null
}

test_perf_dump_counts_and_times_each_layer() {
	make_store
	start_daemon
	urbd create disk --size 1G
	write_and_read disk
	urbd df >/dev/null
	urbd perf dump >counters
	assert_eq "$(jq -c '.image | [.write_bytes, .read_bytes, .zero_bytes, .errors]' counters)" \
		"[$((3 << 20)),$((1 << 20)),8192,0]"
	assert_eq "$(jq -c '[.image.write_latency.count, .store.lifetime_write_bytes]' counters)" \
		"[3,$((3 << 20))]"
	jq -e '.device.write_bytes > .image.write_bytes and .rocksdb.commits > 0' counters
	jq -e '[.[][] | objects] | length > 0 and
		all(.count > 0 and .sum_us > 0 and .count == (.histogram_us | add))' counters
}

test_metrics_pass_promtool_whatever_an_image_is_called() {
	make_store
	start_daemon
	urbd create 'a"b\c {é}' --size 1G
	write_and_read 'a%22b%5Cc%20%7B%C3%A9%7D'
	urbd metrics >urbd.prom
	"$top/scripts/lib/promtool" check metrics <urbd.prom
	grep -Fx 'urbd_client_bytes_total{image="rbd/a\"b\\c {é}",direction="write"} 3145728' urbd.prom
	grep -Fx 'urbd_image_write_duration_seconds_bucket{le="+Inf"} 3' urbd.prom
	grep -Fx "urbd_store_size_bytes $((512 << 20))" urbd.prom
	grep -Fx 'urbd_health_status 0' urbd.prom
	urbd trash mv 'a"b\c {é}'
	urbd metrics >urbd.prom
	assert_eq "$(grep -c image= urbd.prom)" 0
	stop_daemon
	refused '^urbd: [^#]*$' urbd metrics
}

test_a_slow_request_is_logged_with_its_stage_while_it_waits() {
	local client
	make_store
	urbdd --store "$store" --set slow_request_ms=50 2>log &
	daemon_pid=$!
	wait_until urbd create disk --size 1G
	urbd config image set disk rbd_qos_bps_limit 1
	write_and_read disk &
	client=$!
	wait_until health_has 'last for a QoS limit'
	health_has "SLOW_REQUESTS: a write of 'rbd/disk' waited"
	grep -E "slow request: a write of 'rbd/disk' waited [0-9]+ ms, last for" log
	urbd config image rm disk rbd_qos_bps_limit
	wait "$client"
	assert_eq "$(urbd health)" HEALTH_OK
}

test_config_show_gives_each_value_and_its_source() {
	make_store
	printf '# mine\r\nMemory Target = 1 GiB\r\nspin_us = 1\r\n' >urbdd.conf
	start_daemon --config urbdd.conf --set spin_us=2
	urbd config show --format json |
		jq -r '.[] | "\(.name)|\(.value)|\(.source)"' >shown
	grep -Fx 'memory_target|1 GiB|urbdd.conf:2' shown
	grep -Fx 'spin_us|2|--set' shown
	grep -Fx 'scrub_rate|200M|default' shown
	assert_match "$(urbd config show)" $'\n''spin_us +2 +--set'
}

run_tests "$@"
