#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What `urbd device` refuses before it needs a driver.
# shellcheck source=selftests/lib.sh
. "${0%/*}/../lib.sh"

test_bad_options_are_named() {
	refused "unknown map option 'fast'" urbd map disk -o ro,fast
	refused "timeout must be .* not '-1'" urbd map disk -o timeout=-1
	refused "timeout must be .* not '4294967297'" urbd map disk -o timeout=4294967297
	refused "unknown unmap option 'ro'" urbd unmap disk -o ro
	refused "ubbd is not supported" urbd device map -t ubbd disk
	refused 'image name was not specified' urbd map
	refused 'name the device or the image' urbd unmap
	assert_eq "$status" 22
}

test_map_without_a_daemon_says_how_to_start_one() {
	refused 'urbdd --store' urbd device map -t KRBD disk -o 'RO, timeout=5'
}

test_a_missing_image_or_a_bad_size_is_refused() {
	make_store 256M
	start_daemon
	refused missing urbd map missing
	assert_eq "$status" 2
	refused lots urbd map null:lots
}

test_only_mapped_devices_are_unmapped() {
	refused '/dev/null: not a mapped device' urbd unmap -o force /dev/null
	refused 'pool/never-mapped: not a mapped image' urbd unmap -p pool never-mapped
	assert_eq "$status" 22
}

run_tests "$@"
