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

# on_control PYTHON: runs it with call(), which gives the replies to one call.
on_control() {
	python3 -IS - <<-END
		import json, socket
		control = socket.socket(socket.AF_UNIX)
		control.connect("$URBD_RUN_DIR/control.sock")
		def call(method, more=False, **parameters):
		    control.sendall(json.dumps({"method": "urbd." + method, "more": more,
		                                "parameters": parameters}).encode() + b"\0")
		    text, replies = b"", []
		    while not replies or replies[-1].get("continues"):
		        text += control.recv(1 << 20)
		        *whole, text = text.split(b"\0")
		        replies += map(json.loads, whole)
		    return [reply["parameters"] for reply in replies]
		$1
	END
}

# page_lengths METHOD KEY PYTHON_ARGUMENTS
page_lengths() {
	on_control "print(*(len(page['$2']) for page in call('$1', $3)))"
}

test_many_snapshots_are_listed_in_short_pages() {
	serve
	urbd create a -s 1M
	urbd create b -s 1M
	on_control 'for n in range(1, 511): call("snap.Create", spec=f"a@{n}")'
	assert_eq "$(page_lengths snap.List snapshots 'True, spec="a"')" '250 250 10'
	assert_eq "$(page_lengths snap.List snapshots 'spec="a"')" 510
	assert_eq "$(page_lengths image.List images 'True, pool="rbd", long=True')" '251 250 10 1'
	assert_eq "$(page_lengths image.List images 'pool="rbd", long=True')" 511
	assert_eq "$(field '.[].name' snap ls a)" "$(seq 510)"
	assert_eq "$(field '.[] | .snapshot // .image' ls -l)" "$(echo a && seq 510 && echo b)"
	urbd snap purge a --no-progress
	assert_eq "$(urbd snap ls a)" ''
}

run_tests "$@"
