#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# P6: an interrupted command happened wholly or not at all, or resumes.

# The daemon starts a hundred times, which the sanitizers make dear.
[ -n "${URBD_SOAK:-}" ] || : "${URBD_BUILD:=$(realpath "${0%/*}/../../build")}"
# shellcheck source=selftests/lib.sh
. "${0%/*}/../lib.sh"

rounds=2 test_timeout=600
[ -z "${URBD_SOAK:-}" ] || rounds=60 test_timeout=14400

# URBD_SEED repeats a run's choices.
test_a_kill_leaves_each_command_done_or_not_begun() {
	python3 -B "$top/selftests/kills/kill.py" "${URBD_SEED:-$RANDOM}" "$rounds"
}

run_tests "$@"
