#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Commands do no work for what they were not asked about.

# shellcheck source=selftests/lib.sh
. "${0%/*}/../lib.sh"
# shellcheck source=selftests/store-lib.sh
. "${0%/*}/../store-lib.sh"

# Prints how much the commands read, from files and sockets.
bytes_read_by_a_backup() (
	{
		urbd export-diff --from-snap a disk@b - | urbd import-diff - copy
		urbd snap rm copy@b
		urbd export-diff --from-snap b disk -
		urbd export disk -
	} >/dev/null
	awk '/^rchar/ { print $2 }' "/proc/$BASHPID/io"
)

test_a_backup_is_not_told_of_other_snapshots() {
	local i few
	serve
	urbd create disk -s 1M
	urbd create copy -s 1M
	urbd snap create disk@a
	urbd snap create disk@b
	urbd snap create copy@a
	few=$(bytes_read_by_a_backup)
	for i in {1..20}; do
		urbd snap create "disk@$(printf %0250d "$i")"
		urbd snap create "copy@$(printf %0250d "$i")"
	done
	assert_eq "$((($(bytes_read_by_a_backup) - few) / 6000))" 0
}

run_tests "$@"
