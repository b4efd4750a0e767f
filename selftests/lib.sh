# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The shell tests' runner and helpers. A test file sources this, defines
# test_<behaviour> functions and ends with: run_tests "$@"
#
# Each test runs under `set -euo pipefail` in a process group of its own, in an
# empty directory $scratch, with its own $URBD_RUN_DIR. Its output is shown if
# it fails, or with V=1. `set -e` ignores `! command`: use `refused`.

top=$(realpath "${BASH_SOURCE[0]%/*}/..")
test_file=$(realpath "$0")
export URBD_BUILD=${URBD_BUILD:-$top/build/asan}
export PATH=$URBD_BUILD:$URBD_BUILD/tests/tools:$PATH:/usr/sbin:/sbin
export LC_ALL=C.UTF-8

# Seconds that one test may take. A file may change it before run_tests.
test_timeout=${URBD_TEST_TIMEOUT:-120}
sanitizer_status=99

# Assertions

fail() {
	echo "FAILED: $*" >&2
	exit 1
}

# assert_eq ACTUAL EXPECTED
assert_eq() {
	[ "$1" = "$2" ] || fail "expected '$2', got '$1'"
}

# assert_match TEXT EXTENDED_REGEX
assert_match() {
	[[ $1 =~ $2 ]] || fail "expected a match of '$2', got '$1'"
}

# refused EXTENDED_REGEX COMMAND...: the command fails without crashing, and
# its output matches. Leaves its exit status in $status.
refused() {
	local pattern=$1 output
	shift
	status=0
	output=$("$@" 2>&1) || status=$?
	((status != 0)) || fail "'$*' succeeded: $output"
	((status != sanitizer_status && status < 126)) ||
		fail "'$*' crashed with status $status: $output"
	assert_match "$output" "$pattern"
}

# wait_until COMMAND...: retries for as long as the test may take.
wait_until() {
	echo "waiting until: $*" >&2
	until "$@"; do
		sleep 0.05
	done
}

# Cleaning up

# defer COMMAND...: runs when the test ends, last first; may fail.
defer() {
	deferred=("${*@Q}" "${deferred[@]}")
}

# process_gone PID: a zombie counts as gone.
process_gone() {
	local state
	{ read -r _ _ state _ <"/proc/$1/stat"; } 2>/dev/null || return 0
	[ "$state" = Z ]
}

# The store and its daemon

# make_store [SIZE]: formats $store.
make_store() {
	urbd store create "$store" --size "${1:-512M}"
}

# start_daemon [URBDD_OPTION...]: serves $store, and sets $daemon_pid.
start_daemon() {
	urbdd --store "$store" --daemon "$@" >>"$daemon_log" 2>&1
	daemon_pid=$(<"$URBD_RUN_DIR/urbdd.pid")
}

is_traced() {
	! grep -qx 'TracerPid:.0' "/proc/$daemon_pid"/task/*/status
}

# trace STRACE_OPTION...: writes the daemon's calls to "calls" until untrace.
trace() {
	strace -f -o calls -p "$daemon_pid" "$@" &
	tracer=$!
	defer untrace
	wait_until is_traced
}

untrace() {
	kill "$tracer"
	wait "$tracer" || true
}

signal_daemon() {
	local pid=$daemon_pid
	if process_gone "$pid"; then
		daemon_pid=
		fail "the daemon had died"
	fi
	kill "-$1" "$pid"
	until process_gone "$pid"; do
		sleep 0.02
	done
	daemon_pid=
}

stop_daemon() {
	signal_daemon TERM
}

kill_daemon() {
	signal_daemon KILL
}

# nbd_uri SPEC
nbd_uri() {
	echo "nbd+unix:///$1?socket=$URBD_RUN_DIR/nbd.sock"
}

# qio TARGET COMMAND...: fails if a command or a check of its pattern does.
qio() {
	local command options=()
	for command in "${@:2}"; do
		options+=(-c "$command")
	done
	qemu-io -f raw -t "${qio_cache:-writeback}" -d unmap "${options[@]}" "$1"
}

# health_has EXTENDED_REGEX
health_has() {
	[[ $(urbd health) =~ $1 ]]
}

# Guests of a host test's own

# in_guest [GUEST_OPTION...] -- FUNCTION [ARGUMENT...]: runs a function of this
# test file as a test in a new guest, on the stock kernel unless told otherwise.
in_guest() {
	local options=()
	while [ "$1" != -- ]; do
		options+=("$1")
		shift
	done
	TMPDIR=$scratch "$top/scripts/guest" --kernel stock --timeout "$test_timeout" \
		"${options[@]}" "$test_file" --call "${@:2}"
}

# Ends such a function, successfully, and its guest at the same instant.
cut_power() {
	echo 0 >/run/share/status
	busybox reboot -nf
}

# The runner

end_test() {
	local result=$? command
	trap - EXIT ERR TERM
	set +e
	cd /
	for command in "${deferred[@]}"; do
		eval "$command"
	done
	[ -z "$daemon_pid" ] || stop_daemon
	exit "$result"
}

enter_test() {
	local checks=exitcode=$sanitizer_status:log_path=$test_dir/sanitizer
	export ASAN_OPTIONS=$checks UBSAN_OPTIONS=$checks:print_stacktrace=1
	export URBD_RUN_DIR=$test_dir/run
	scratch=$test_dir/scratch store=$test_dir/scratch/store
	daemon_log=$test_dir/daemon.log daemon_pid='' deferred=()
	[ -n "${URBD_SOAK:-}" ] || RANDOM=1

	set +m -Eeuo pipefail
	shopt -s inherit_errexit
	trap end_test EXIT
	trap 'exit 143' TERM
	trap 'echo "${BASH_SOURCE[0]}:$LINENO: status $?: $BASH_COMMAND" >&2' ERR
	cd "$scratch"
	"$@"
}

# outlives PID SECONDS: leaves the status of a child that ends in $result.
outlives() {
	local timer first
	sleep "$2" >/dev/null 2>&1 &
	timer=$!
	wait -n -p first "$1" "$timer"
	result=$?
	[ "$first" != "$timer" ] || return 0
	kill -KILL "$timer"
	wait "$timer" 2>/dev/null
	return 1
}

# Ends whatever the current test still has running, and removes its files.
sweep() {
	local pid
	[ -n "${test_dir:-}" ] || return 0
	kill -KILL -- "-$test_pid"
	if read -r pid <"$test_dir/run/urbdd.pid" &&
		grep -qzxF "URBD_RUN_DIR=$test_dir/run" "/proc/$pid/environ"; then
		kill -KILL "$pid"
	fi
	rm -rf --one-file-system "$test_dir"
	test_dir=
} 2>/dev/null

# run_test NUMBER FUNCTION [ARGUMENT...]
run_test() {
	local number=$1 name=${2#test_} started=$SECONDS result file
	test_dir=$(mktemp -d "${TMPDIR:-/var/tmp}/urbd-test.XXXXXX") || exit
	mkdir -m 700 "$test_dir/run" "$test_dir/scratch"

	set -m
	enter_test "${@:2}" </dev/null >>"$test_dir/output" 2>&1 &
	test_pid=$!
	set +m
	if outlives "$test_pid" "$test_timeout"; then
		echo "FAILED: not done after $test_timeout s" >>"$test_dir/output"
		kill -TERM -- "-$test_pid"
		outlives "$test_pid" 10
		result=1
	fi
	if compgen -G "$test_dir/sanitizer.*" >/dev/null; then
		result=1
	fi

	if ((result != 0 || ${V:-0})); then
		for file in "$test_dir"/{output,daemon.log,sanitizer.*}; do
			[ ! -s "$file" ] || tail -n 200 "$file" | awk '{ print "# " $0 }'
		done
	fi
	if ((result == 0)); then
		echo "ok $number $name # $((SECONDS - started)) s"
	else
		[[ $2 != test_* ]] ||
			echo "# repeat with: ${URBD_GUEST:+scripts/guest }${0#"$top/"} $name"
		echo "not ok $number $name"
		failures=$((failures + 1))
	fi
	sweep
	return 0
}

list_tests() {
	local name
	shopt -s extdebug
	for name in $(compgen -A function test_); do
		declare -F "$name"
	done | sort -k 3 -k 2,2n | sed 's/^test_//; s/ .*//'
}

# run_tests [--list | NAME...]
run_tests() {
	local names=("${@#test_}") name number=0 failures=0
	set +eu
	trap sweep EXIT
	case $1 in
	--list) list_tests && exit ;;
	--call)
		# Before an &&, it would run without `set -e`.
		run_test 1 "${@:2}"
		exit "$failures"
		;;
	esac
	(($#)) || mapfile -t names < <(list_tests)
	for name in "${names[@]}"; do
		declare -F "test_$name" >/dev/null ||
			fail "no test '$name'; $0 --list shows the names"
	done

	echo "TAP version 13"
	echo "1..${#names[@]}"
	for name in "${names[@]}"; do
		run_test $((++number)) "test_$name"
	done
	exit $((failures != 0))
}
