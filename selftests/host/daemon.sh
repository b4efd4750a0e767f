#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Making a store, and starting and stopping its daemon.

# shellcheck source=selftests/lib.sh
. "${0%/*}/../lib.sh"
# shellcheck source=selftests/store-lib.sh
. "${0%/*}/../store-lib.sh"

test_store_create_refuses_what_it_would_destroy() {
	exits 22 'name the store' urbd store create
	refused 'needs a size' urbd store create "$store"
	refused 'from 256 MiB' urbd store create "$store" --size 100M
	refused 'cannot be 0' urbd store create "$store" --size 0
	refused 'cannot create' urbd store create missing/store --size 1G
	[ ! -e "$store" ]
	serve 256M
	urbd create a -s 1
	exits 16 "in use by .*$daemon_pid" urbd store create "$store" --force
	stop_daemon
	refused 'already holds.*--force' urbd store create "$store"
	refused 'from 256 MiB' urbd store create "$store" --force --size 1
	start_daemon
	assert_eq "$(urbd ls)" a
	stop_daemon
	urbd store create "$store" --force
	start_daemon
	assert_eq "$(urbd ls)" ''
}

test_a_file_that_is_not_a_store_is_left_alone() {
	head -c 3M /dev/urandom >file
	cp file before
	refused '^urbdd: .*/file is not a urbd store' urbdd --store file --daemon
	refused 'No such file' urbdd --store missing --daemon
	refused 'is a directory' urbdd --store . --daemon
	cmp file before
	assert_eq "$(ls -A "$URBD_RUN_DIR")" ''
}

test_bad_arguments_and_settings_stop_the_start() {
	make_store
	exits 22 'name a store with --store' urbdd --daemon
	exits 22 "unrecognised option '--bogus'" urbdd --store "$store" --bogus
	exits 22 'unexpected argument' urbdd "$store"
	exits 22 'more than once' urbdd --store "$store" --daemon --daemon
	exits 22 'named twice' urbdd --store "$store" --store store
	exits 22 "unknown setting 'memory'" urbdd --store "$store" --set memory=1G
	exits 2 'cannot read missing' urbdd --store "$store" --config missing
	printf '# small\nmemory_target = 1M\n' >conf
	exits 22 'conf:2: memory_target: 1 MiB is not between' \
		urbdd --store "$store" --config conf --daemon
}

test_without_a_daemon_commands_say_how_to_start_one() {
	exits 111 "no daemon .*urbdd --store PATH" urbd ls
	serve
	kill_daemon
	[ -S "$URBD_RUN_DIR/control.sock" ]
	# The kernel closes what io_uring held a moment after the process has gone.
	wait_until eval "! grep -qF '$URBD_RUN_DIR/control.sock' /proc/net/unix"
	exits 111 'no daemon' urbd df
	start_daemon
	urbd ls
}

test_a_second_daemon_is_told_who_was_first() {
	serve 256M
	exits 16 "in use by .*$daemon_pid" \
		env URBD_RUN_DIR="$scratch/run" urbdd --store "$store" --daemon
	urbd store create other --size 256M
	exits 16 "another urbdd .process $daemon_pid. uses the run folder" \
		urbdd --store other --daemon
	assert_eq "$(<"$URBD_RUN_DIR/urbdd.pid")" "$daemon_pid"
	urbd ls
}

test_sigterm_stops_a_busy_daemon_cleanly() {
	local pid scrubber
	make_store
	echo 'scrub_rate = 1G' >conf
	urbdd --store "$store" --set scrub_rate=1M --config conf &
	pid=$!
	wait_until urbd create a -s 64
	image_io a 'write -P 1 0 64M'
	hold_open a 'write -P 1 0 4k'
	urbd scrub 2>scrub.log &
	scrubber=$!
	wait_until grep -qs Scrubbing scrub.log
	sleep 1
	kill -TERM "$pid"
	wait "$pid"
	wait "$scrubber" && fail "the scrub did not keep to its pace"
	grep interrupted scrub.log
	assert_eq "$(ls -A "$URBD_RUN_DIR")" ''
}

test_the_daemon_detaches_from_its_caller() {
	make_store
	# The substitution ends only once nothing holds its pipe.
	assert_eq "$(URBD_RUN_DIR=../run urbdd --store store --daemon 2>&1 7>&1 <&-)" ''
	daemon_pid=$(<"$URBD_RUN_DIR/urbdd.pid")
	assert_eq "$(readlink "/proc/$daemon_pid/cwd")" /
	kill -HUP "$daemon_pid"
	urbd store grow store --size 600M
	stop_daemon
	assert_eq "$(ls -A "$URBD_RUN_DIR")" ''
}

wakeups() {
	cat "/proc/$daemon_pid"/task/*/status | awk '/ctxt_switches/ { n += $2 } END { print n }'
}

sleeps_for_a_second() {
	local before
	before=$(wakeups)
	sleep 1
	[ "$(wakeups)" = "$before" ] && grep -q '^State:.S' "/proc/$daemon_pid/status"
}

test_an_idle_daemon_does_not_wake() {
	serve
	urbd create a -s 8
	image_io a 'write 0 4k'
	urbd df
	wait_until sleeps_for_a_second
}

modes() {
	(cd "$URBD_RUN_DIR" && stat -c %a . control.sock nbd.sock urbdd.pid | xargs)
}

test_only_the_nbd_socket_is_ever_open_to_a_group() {
	make_store
	chmod 755 "$URBD_RUN_DIR"
	touch "$URBD_RUN_DIR/freeze.lock"
	start_daemon --set "nbd_group=$(id -g)"
	assert_eq "$(modes)" '710 600 660 600'
	kill_daemon
	start_daemon
	assert_eq "$(modes)" '700 600 600 600'
}

test_a_folder_with_other_files_keeps_its_access() {
	make_store
	touch "$URBD_RUN_DIR/mine"
	exits 13 'would expose' urbdd --store "$store" --daemon --set "nbd_group=$(id -g)"
	chmod 777 "$URBD_RUN_DIR"
	exits 13 'open to all' urbdd --store "$store" --daemon
	chmod 755 "$URBD_RUN_DIR"
	start_daemon
	assert_eq "$(modes)" '755 600 600 600'
}

test_a_user_without_permission_is_told_so() {
	local unprivileged=()
	((EUID)) || unprivileged=(setpriv --bounding-set=-all --inh-caps=-all)
	serve
	chmod 0 "$URBD_RUN_DIR/control.sock"
	exits 13 "no permission .*daemon's user" "${unprivileged[@]}" urbd ls
	stop_daemon
	chmod 400 "$store"
	exits 13 'Permission denied' "${unprivileged[@]}" urbdd --store "$store" --daemon
}

test_a_run_folder_too_deep_for_a_socket_is_refused() {
	make_store
	URBD_RUN_DIR=$scratch/$(printf '%0100d' 0) \
		exits 36 'shorter path' urbdd --store "$store" --daemon
}

run_tests "$@"
