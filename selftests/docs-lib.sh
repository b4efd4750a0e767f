# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Runs the commands in the manual's pages. docs/testing.md has the rules.

# shellcheck source=selftests/lib.sh
. "${BASH_SOURCE[0]%/*}/lib.sh"
# shellcheck source=selftests/module-lib.sh
. "${BASH_SOURCE[0]%/*}/module-lib.sh"

pages=("$top/README.md" "$top"/docs/*.md)

# commands_of PAGE MARK...: the blocks with those marks; "plain" is no mark.
commands_of() {
	awk -v marks=" ${*:2} " '
		/^ *```/ {
			wanted = !fenced && $1 == "```sh" &&
				index(marks, " " (NF > 1 ? $2 : "plain") " ")
			fenced = !fenced
			next
		}
		wanted
		!fenced && index(marks, " plain ") && sub(/^<!-- run: /, "") {
			sub(/ -->$/, "")
			print
		}' "$1"
}

has_blocks() {
	grep -qE "^ *\`\`\`sh${2:+ $2}\$" "$1"
}

# Moves the system's folders into the test's, and shrinks stores to a tenth.
confine() {
	sed -E "s#/run/urbd#$URBD_RUN_DIR#g
		s#(^|[ =\"'])(/var/lib|/etc/urbd|/mnt|/srv)\b#\1$scratch/system\2#g
		/urbd store (create|grow)/ s/(--size [0-9]+)G/\100M/"
}

# Every other host is a second daemon, which starts when it is first needed.
make_ssh() {
	mkdir system/bin
	cat >system/bin/ssh <<-END
		#!/bin/bash
		export URBD_RUN_DIR=$scratch/system/remote
		flock -o $scratch/system/bin sh -c '[ -e "\$0" ] || {
			urbd store create "\$0" --size 512M && urbdd --store "\$0" --daemon
		}' $scratch/system/remote.store </dev/null >/dev/null || exit 255
		while [[ \$1 == -* ]]; do
			[[ \$1 != -[ilop] ]] || shift
			shift
		done
		exec sh -c "\${*:2}"
	END
	chmod +x system/bin/ssh
	defer stop_daemon_in "$scratch/system/remote"
}

stop_daemon_in() {
	[ -s "$1/urbdd.pid" ] || return 0
	daemon_pid=$(<"$1/urbdd.pid")
	process_gone "$daemon_pid" || stop_daemon
	daemon_pid=
}

# run_page PAGE [MARK]
run_page() {
	mkdir -p system/{var/lib/urbd,etc/urbd,mnt,srv}
	commands_of "$1" plain "${2:-}" | confine >system/commands
	# Before the daemon, whose mirrors must not find the real ssh.
	make_ssh
	PATH=$scratch/system/bin:$PATH
	[ -x system/bin/ssh ] || fail "no program can run from $scratch: set TMPDIR"
	if ! grep -qE '^(sudo |build/)?urbdd ' system/commands; then
		store=$scratch/system/store
		make_store 1G
		start_daemon
	fi
	defer stop_daemon_in "$URBD_RUN_DIR"
	[ "${2:-}" != root ] || use_module
	printf '#!/bin/sh\nexec "$@"\n' | install /dev/stdin system/bin/sudo
	ln -s "$URBD_BUILD" build
	bash -eux -o pipefail system/commands
}

# add_page_tests [MARK]: a test for each page with such blocks, named for it.
# Those with no mark run along with any that need root or Ceph.
add_page_tests() {
	local page name
	for page in "${pages[@]}"; do
		has_blocks "$page" "${1:-}" || continue
		[ -n "${1:-}" ] || ! has_blocks "$page" '(root|ceph)' || continue
		name=$(basename "$page" .md)
		eval "test_$name() { run_page ${page@Q} ${1:-}; }"
	done
}
