#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The module when memory runs out. Only the test kernel can inject that.
# shellcheck source=selftests/lib.sh
. "${0%/*}/../lib.sh"
# shellcheck source=selftests/module-lib.sh
. "${0%/*}/../module-lib.sh"

[ -z "${URBD_SOAK:-}" ] || test_timeout=1200

# Lets fail-nth reach every kind of allocation, quietly.
allow_faults() {
	local faults=/sys/kernel/debug/fail
	echo 0 | tee "$faults"{slab,_page_alloc}/{verbose,ignore-gfp-wait} \
		"$faults"_page_alloc/{ignore-gfp-highmem,min-order} >/dev/null
	echo 'test: failing allocations' >/dev/kmsg
	defer sh -c 'echo test: no longer failing allocations >/dev/kmsg'
}

# A leaked device or channel would hold the module.
test_each_allocation_of_a_handler_may_fail() {
	allow_faults
	scenario faults in_handlers
	wait_until rmmod urbd
}

test_each_allocation_for_a_new_disk_may_fail() {
	allow_faults
	scenario faults in_adding_a_disk
	wait_until rmmod urbd
}

run_tests "$@"
