#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The command lines in selftests/differential give the same with rbd and urbd.
# shellcheck source=selftests/lib.sh
. "${0%/*}/../lib.sh"
# shellcheck source=selftests/ceph-lib.sh
. "${0%/*}/../ceph-lib.sh"

test_timeout=600 ceph_mib=1024

# rbd takes 40 ms for each line, so the quick form asks it about one file, and
# has its recorded answers for the others. URBD_RBD=record renews them.
mode=${URBD_RBD:-${URBD_SOAK:+live}}

# The cluster serves all the tests, so each empties it first.
empty_ceph() {
	local pool
	if ! rados lspools | grep -qx other; then
		ceph osd pool create other 1
		ceph osd set-require-min-compat-client mimic
	fi
	for pool in rbd other; do
		rados purge "$pool" --yes-i-really-really-mean-it
	done
} >/dev/null

# alike FILE [QUICK_MODE]
alike() {
	local how=${mode:-${2:-recorded}} folder=$top/selftests/differential
	[ "$how" = recorded ] || empty_ceph
	make_store
	start_daemon
	urbd pool init other
	"$folder/compare.py" "$how" "$folder/$1.txt"
}

test_each_command_and_flag_of_rbd_is_taken_or_refused_by_name() {
	"$top/selftests/differential/words.py"
}

test_images_are_made_and_shown_as_by_rbd() {
	alike images
}

test_snapshots_and_clones_behave_as_in_rbd() {
	alike snapshots
}

test_exports_imports_and_copies_behave_as_in_rbd() {
	alike transfers
}

test_metadata_and_options_behave_as_in_rbd() {
	alike config
}

test_namespaces_the_trash_locks_and_groups_behave_as_in_rbd() {
	alike names
}

test_migrations_behave_as_in_rbd() {
	alike migration
}

test_odd_names_work_everywhere_as_in_rbd() {
	alike odd-names live
}

run_tests_with_ceph "$@"
