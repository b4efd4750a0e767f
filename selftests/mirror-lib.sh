# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154 # lib.sh sets the variables
# For the tests of mirroring. A test file sources this after lib.sh.

# start_primary: the first site, with an image "disk" that has some data.
start_primary() {
	make_store 256M
	start_daemon
	urbd mirror pool enable rbd image --site-name home
	urbd create disk --size 32M
	put disk 1 0 3M
	put disk 2 30M 4k
}

# put SPEC BYTE OFFSET LENGTH
put() {
	qemu-io -f raw -c "write -q -P ${*:2}" "$(nbd_uri "$1")"
}

digest() {
	urbd export --no-progress "$1" - | cksum
}

# mirror VERB SPEC [FLAG...]
mirror() {
	urbd mirror image "$@"
}

# cycle SPEC: takes a snapshot, and waits until the peers have it.
cycle() {
	mirror snapshot "$1" --wait --no-progress
}

catch_up() {
	mirror sync "${1:-disk}" --no-progress
}

# status_of SPEC JQ_FILTER
status_of() {
	mirror status "$1" --format json | jq -r "$2"
}

# moved SPEC: the bytes that have gone to or come from its first peer.
moved() {
	status_of "$1" '.peer_sites[0].bytes'
}
