# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Helpers for the tests of the command line, the daemon and the store's space.

serve() {
	make_store "$@"
	start_daemon
}

# exits STATUS EXTENDED_REGEX COMMAND...
exits() {
	local expected=$1
	shift
	refused "$@"
	# shellcheck disable=SC2154 # refused sets it
	((status == expected)) || fail "'${*:2}' gave $status, not $expected"
}

# field FILTER URBD_ARGUMENT...: a part of the command's JSON.
field() {
	urbd "${@:2}" --format json | jq -cr "$1"
}

# image_io SPEC QEMU_IO_COMMAND...: each write is durable before the next.
image_io() {
	qio_cache=writethrough qio "$(nbd_uri "$1")" "${@:2}"
}

# has_byte SPEC BYTE OFFSET LENGTH
has_byte() {
	qemu-io -r -f raw -c "read -P $2 $3 $4" "$(nbd_uri "$1")"
}

has_watcher() {
	[ "$(field '.watchers != []' status "$1")" = true ]
}

crash_and_restart() {
	kill_daemon
	start_daemon
}

# hold_open SPEC QEMU_IO_COMMAND: sets $holder to a client that stays.
hold_open() {
	qemu-io -f raw -c "$2" -c 'sleep 600000' "$(nbd_uri "$1")" &
	holder=$!
	defer kill "$holder"
}

# flip_marked TEXT: flips one bit of TEXT, which occurs once in the store.
flip_marked() {
	local offset
	# shellcheck disable=SC2154 # the runner sets $store
	offset=$(tr '\0' '\n' <"$store" | LC_ALL=C grep -aboF "$1" | cut -d: -f1)
	printf '%s' "${1^}" | dd of="$store" bs=1 seek="$offset" conv=notrunc,fsync status=none
}
