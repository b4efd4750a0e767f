#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The steps of scripts/quickstart, always in a guest: a test must not load the
# module into the host's kernel.
# shellcheck source=selftests/lib.sh
. "${0%/*}/../lib.sh"

test_timeout=400

test_the_quickstart_verifies_its_files_on_urbd0() {
	"$top/scripts/guest" --kernel stock "$top/scripts/lib/tour" | tee output
	assert_match "$(tail -n 1 output)" '^Verified all [1-9][0-9]+ files on /dev/urbd0 '
}

run_tests "$@"
