# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Helpers of the tests of migrations and tasks.

# shellcheck source=selftests/lib-fs.sh
. "${BASH_SOURCE[0]%/*}/lib-fs.sh"
# shellcheck source=selftests/store-lib.sh
. "${BASH_SOURCE[0]%/*}/store-lib.sh"

# migration STEP SPEC [OPTION...]
migration() {
	urbd migration "$@" --no-progress
}

# state_is SPEC STATE: "null" is no migration.
state_is() {
	[ "$(field .migration.state status "$1")" = "$2" ]
}

# no_tasks
no_tasks() {
	[ "$(urbd task list)" = '[]' ]
}

# make_source FILE MIB: random data, but for a hole in its second quarter.
make_source() {
	head -c "$2M" /dev/urandom >"$1"
	fallocate --punch-hole --offset "$(($2 / 4))M" --length "$(($2 / 4))M" "$1"
}

# holds SPEC FILE: as NBD clients read it, with and without asking for holes.
holds() {
	nbdcopy --no-extents "$(nbd_uri "$1")" - | cmp - "$2"
	qemu-img compare -q -f raw -F raw "$(nbd_uri "$1")" "$2"
}

# both_io SPEC FILE QEMU_IO_COMMAND...: does the same to an image and its model.
both_io() {
	qio "${@:2}" >/dev/null
	image_io "$1" "${@:3}" >/dev/null
}

# serve_file FILE [NBDKIT_ARGUMENT...]: sets $uri and $server.
serve_file() {
	rm -f source.sock source.pid
	# With more threads, nbdkit 1.32 may abort when a client dies.
	nbdkit --foreground --readonly --threads=1 --unix source.sock --pidfile source.pid \
		file "$@" &
	server=$!
	defer kill -KILL "$server"
	wait_until test -s source.pid
	# shellcheck disable=SC2034
	uri='nbd+unix:///?socket=source.sock'
}

stop_server() {
	kill -KILL "$server"
	wait "$server" || true
}

# start_load SPEC: one NBD connection writes and verifies until stop_load. The
# file "model" must hold what the image does.
start_load() {
	rm -f stop load.ready
	load_spec=$1
	migration-load "$(nbd_uri "$1")" model stop load.ready &
	load=$!
	defer kill "$load"
	load_advances
}

# Waits until the load has done some more requests.
load_advances() {
	rm -f load.ready
	until [ -e load.ready ]; do
		! process_gone "$load" || fail "the load on $load_spec saw an error"
		sleep 0.02
	done
}

# Leaves in the file "model" what the image must hold.
stop_load() {
	load_advances
	touch stop
	wait "$load"
}
