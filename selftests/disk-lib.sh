# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Helpers for the tests of how the daemon uses its disks.

# shellcheck source=selftests/nbd-lib.sh
. "${BASH_SOURCE[0]%/*}/nbd-lib.sh"

# counter LAYER.NAME
counter() {
	urbd perf dump | jq -e ".$1"
}

# has_descriptor KIND: such as io_uring or eventpoll.
has_descriptor() {
	[ -n "$(find "/proc/$daemon_pid/fd" -lname "anon_inode:\[$1\]")" ]
}

has_sqpoll_thread() {
	grep -q '^iou-sqp' "/proc/$daemon_pid"/task/*/comm
}

# Whole blocks were neither copied nor hashed twice since the daemon started.
assert_no_waste() {
	urbd perf dump >counters
	jq -e '.image.write_bytes > 0 and .image.read_bytes > 0 and
		.nbd.copied_bytes == 0 and .store.copied_bytes == 0 and
		.store.xxh3_blocks * 4096 == .image.write_bytes + .image.read_bytes' \
		counters || fail "$(<counters)"
}
