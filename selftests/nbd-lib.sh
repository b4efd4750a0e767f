# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Helpers of the NBD tests.

# shellcheck source=selftests/lib.sh
. "${BASH_SOURCE[0]%/*}/lib.sh"

# serve_disk SIZE [CREATE_OPTION...]: serves the image "disk", and sets $disk.
serve_disk() {
	make_store
	start_daemon --set memory_target=128M
	urbd create disk --size "$@"
	# shellcheck disable=SC2034
	disk=$(nbd_uri disk)
}

# replies STEP...: what one nbd-raw connection prints, on one line.
replies() {
	nbd-raw 1 "$@" | paste -sd ' '
}

# linger NAME CONNECTIONS STEP...: does the steps and stays connected, reading
# nothing, until the test ends. Sets $client.
linger() {
	local name=$1
	shift
	nbd-raw "$@" "mark=$name.ready" await=never >"$name.out" &
	client=$!
	defer kill "$client"
	wait_until test -e "$name.ready"
}

# watchers IMAGE JQ_FILTER
watchers() {
	urbd status "$1" --format json | jq -c ".watchers | $2"
}
