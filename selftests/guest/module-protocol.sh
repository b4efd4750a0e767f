#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The module against fake daemons (userspace/tests/tools/module-*.c).
# shellcheck source=selftests/lib.sh
. "${0%/*}/../lib.sh"
# shellcheck source=selftests/module-lib.sh
. "${0%/*}/../module-lib.sh"

[ -z "${URBD_SOAK:-}" ] || test_timeout=1200

test_malformed_messages_are_refused_and_change_nothing() {
	scenario refusals malformed_messages
}

test_a_channel_is_set_up_only_in_order() {
	scenario refusals steps_out_of_order
}

test_unprivileged_messages_are_refused_and_change_nothing() {
	scenario refusals unprivileged_messages
}

test_wrong_late_and_repeated_completions_harm_no_other_request() {
	scenario refusals wrong_completions
}

test_a_device_attaches_only_to_its_own_store_and_image() {
	scenario refusals wrong_identity
}

test_flushes_and_fua_reach_the_daemon() {
	scenario promises flush_and_fua
}

test_large_discards_are_exact_and_take_few_requests() {
	scenario promises large_discards
}

test_the_next_daemon_gets_only_unfinished_writes_and_in_order() {
	scenario promises resend_to_next_daemon
}

test_a_removed_device_keeps_its_buffers_until_they_are_completed() {
	scenario promises removal_in_flight
}

test_stuck_devices_starve_no_other() {
	scenario promises stuck_devices
}

test_a_full_socket_loses_no_request() {
	scenario promises full_socket
}

test_a_bad_block_fails_only_the_read_that_asked_for_it() {
	scenario promises damage_in_merged_reads
}

test_a_resize_is_announced_with_a_uevent() {
	scenario promises resize_with_uevent
}

test_a_stuck_partition_scan_blocks_no_command() {
	scenario promises stuck_partition_scan
}

run_tests "$@"
