#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Pools, namespaces, renaming, times and long listings.

# shellcheck source=selftests/lib.sh
. "${0%/*}/../lib.sh"
# shellcheck source=selftests/store-lib.sh
. "${0%/*}/../store-lib.sh"

test_a_pool_or_namespace_goes_only_when_it_is_empty() {
	serve 256M
	urbd pool init vms
	urbd pool init vms
	urbd namespace create vms/one
	exits 17 'already exists' urbd namespace create -p vms --namespace one
	exits 2 "namespace 'two' does not exist" urbd create vms/two/a -s 1
	urbd create vms/one/a -s 1
	crash_and_restart
	assert_eq "$(field . pool ls)$(field . namespace ls vms)" '["rbd","vms"][{"name":"one"}]'
	exits 16 'has namespaces' urbd pool rm vms
	exits 16 'contains images' urbd namespace rm vms/one
	urbd trash mv vms/one/a
	exits 16 'in its trash' urbd namespace rm vms/one
	urbd trash purge vms/one
	urbd group create vms/one/g
	exits 16 'contains groups' urbd namespace rm vms/one
	urbd group rm vms/one/g
	exits 22 'was not specified' urbd namespace rm vms
	exits 22 'was not specified' urbd pool rm
	exits 22 "contains '/'" urbd pool rm vms/one
	urbd mirror snapshot schedule add --pool vms 1d
	urbd mirror snapshot schedule add --pool vms --namespace one 1h
	urbd trash purge schedule add --pool vms/one 1h
	urbd namespace rm vms/one
	urbd namespace create vms/one
	assert_eq "$(urbd mirror snapshot schedule ls -R | grep -o 'every.*')" 'every 1d'
	assert_eq "$(urbd trash purge schedule ls -R)" ''
	urbd namespace rm vms/one
	exits 22 'named twice' urbd pool rm vms --pool other
	urbd pool rm vms
	urbd pool rm rbd
	crash_and_restart
	assert_eq "$(urbd pool ls)" ''
	exits 2 'urbd pool init' urbd create a -s 1
}

test_namespaces_keep_images_of_one_name_apart() {
	serve 256M
	urbd namespace create rbd/a
	urbd create a -s 1
	urbd create rbd/a/a -s 2
	image_io a 'write -P 1 0 4k'
	image_io rbd/a/a 'write -P 2 0 4k'
	urbd snap create rbd/a/a@s
	urbd clone rbd/a/a@s rbd/a/child
	assert_eq "$(field . ls)$(field . ls --namespace a)" '["a"]["a","child"]'
	assert_match "$(urbd ls -l rbd/a)" 'child +2 MiB  rbd/a/a@s '
	assert_eq "$(urbd children rbd/a/a@s)" rbd/a/child
	has_byte a 1 0 4k
	has_byte rbd/a/child 2 0 4k
	urbd trash mv rbd/a/child
	assert_eq "$(urbd trash ls)" ''
	assert_eq "$(urbd pool stats rbd/a)" \
		$'Total Images: 1 (1 in trash)\nTotal Snapshots: 1 (0 in trash)\nProvisioned Size: 2 MiB (2 MiB in trash)'
	assert_eq "$(field .images pool stats)" '{"count":1,"provisioned_bytes":1048576,"snap_count":0}'
}

test_a_renamed_image_keeps_its_writer_and_its_clones() {
	local id
	serve 256M
	urbd create a -s 4
	urbd snap create a@s
	urbd clone a@s child
	id=$(field .id info a)
	exits 17 'already exists' urbd rename a child
	exits 22 'migration prepare' urbd rename a other/b
	nbd-raw 1 go=a mark=open await=renamed write=0,4K data=4K,7 reply >replies &
	wait_until test -e open
	urbd rename a b
	urbd create a -s 4
	touch renamed
	wait $!
	assert_eq "$(<replies)" 0
	crash_and_restart
	has_byte b 7 0 4k
	has_byte a 0 0 4k
	assert_eq "$(field .name info --image-id "$id")" b
	assert_eq "$(field .parent.image info child)" b
}

# times_of IMAGE: whether it has been read, and written, since its creation.
times_of() {
	TZ=UTC field '[.create_timestamp, .access_timestamp, .modify_timestamp |
		strptime("%a %b %d %T %Y") | mktime] | [.[1] > .[0], .[2] > .[0]]' info "$1"
}

has_passed() {
	(($(date +%s) > $1))
}

test_info_tells_of_reads_and_writes_after_a_restart() {
	serve 256M
	urbd create idle -s 1
	urbd create read -s 1
	urbd create written -s 1
	wait_until has_passed $(($(date +%s) + 1))
	has_byte read 0 0 4k
	nbd-raw 1 go=written write=0,4K data=4K,1 reply
	stop_daemon
	start_daemon
	assert_eq "$(times_of idle)$(times_of read)$(times_of written)" \
		'[false,false][true,false][false,true]'
}

# use_everywhere NAME: as a pool, namespace, image, snapshot, group and lock.
use_everywhere() {
	local place=$1/$1 spec=$1/$1/$1 locker
	urbd pool init -- "$1"
	urbd namespace create -- "$place"
	urbd create -s 1 -- "$place/new"
	urbd rename -- "$place/new" "$1"
	image_io "$(jq -rn --arg spec "$spec" '$spec | @uri')" 'write -P 5 0 4k'
	urbd snap create -- "$spec@$1"
	urbd clone -- "$spec@$1" "$place/child"
	assert_eq "$(urbd export -- "$place/child" - | head -c 1)" $'\5'
	assert_match "$(urbd ls -l -- "$place" | grep -F -- "  $spec@$1  ")" ^child
	urbd du "--pool=$1" "--namespace=$1" | grep -F -- "$1@$1 "
	urbd group create -- "$spec"
	urbd group image add -- "$spec" "$spec"
	urbd group snap create -- "$spec@$1"
	urbd lock add "--shared=$1" -- "$spec" "$1"
	crash_and_restart
	assert_eq "$(urbd info --format json -- "$spec" | jq -r .group)" "$spec"
	assert_eq "$(urbd group snap ls --format json -- "$spec" | jq -r '.[].snapshot')" "$1"
	locker=$(urbd lock ls --format json -- "$spec" | jq -r '.[].locker')
	urbd lock rm -- "$spec" "$1" "$locker"
	urbd trash mv -- "$spec"
	assert_eq "$(urbd trash ls -- "$place" | cut -d' ' -f2-)" "$1"
}

test_printable_names_work_everywhere() {
	serve 256M
	# shellcheck disable=SC2016 # meant literally
	use_everywhere '-a "b'\'' $(c) %s\n?#диск💾 '
	use_everywhere "$(printf 'é%0253d' 1)"
}

test_control_characters_and_long_names_are_refused_everywhere() {
	local line long
	printf -v long '%0256d' 1
	serve 256M
	urbd create a -s 1
	urbd group create g
	urbd group snap create g@s
	for line in 'pool init ' 'namespace create rbd/' 'rename a ' 'group create ' 'group rename g ' \
		'group snap create g@' 'group snap rename g@s ' 'lock add a ' 'lock add a id --shared=' \
		'trash restore 0123456789abcdef --image='; do
		# shellcheck disable=SC2086 # a line has several words
		exits 22 'byte 0x1b' urbd $line$'x\e'
		# shellcheck disable=SC2086
		exits 36 'longer than 255' urbd $line"$long"
	done
}

# More than a page of the daemon's answers, and no whole number of its batches.
test_long_listings_have_each_image_once_and_in_order() {
	local names
	serve 256M
	mapfile -t names < <(seq -f 'i%03g' 277)
	python3 - "${names[@]}" <<-'END'
		import json, os, socket, sys
		control = socket.socket(socket.AF_UNIX)
		control.connect(os.environ["URBD_RUN_DIR"] + "/control.sock")
		for name in reversed(sys.argv[1:]):
		    control.sendall(json.dumps({"method": "urbd.image.Create", "parameters": {
		        "spec": name, "size": 1 << 23, "order": 22, "stripe_unit": 1 << 22,
		        "stripe_count": 1, "features": 61}}).encode() + b"\0")
		    assert b"error" not in control.recv(4096)
	END
	image_io i250 'write 0 4k'
	urbd snap create i250@s
	image_io i277 'write 0 8M'
	assert_eq "$(urbd ls | xargs)" "${names[*]}"
	assert_eq "$(field 'map(.snapshot // .image) | join(" ")' ls -l)" "${names[*]:0:250} s ${names[*]:250}"
	assert_eq "$(field '.images | map(.snapshot // .name) | join(" ")' du)" "${names[*]:0:249} s ${names[*]:249}"
	assert_eq "$(field '.images | map(select(.used_size > 0) | [.name, .used_size])' du)" \
		'[["i250",4194304],["i277",8388608]]'
}

test_du_of_a_pool_goes_on_past_an_image_that_is_still_elsewhere() {
	serve 256M
	urbd create b -s 1
	truncate -s 1M raw
	urbd migration prepare --import-only --source-spec \
		"{\"type\":\"raw\",\"stream\":{\"type\":\"file\",\"file_path\":\"$PWD/raw\"}}" a
	assert_eq "$(field '.images | map(.name)' du 2>said)" '["b"]'
	assert_match "$(<said)" "not counted: the data of 'rbd/a' is still elsewhere"
}

test_a_thick_image_keeps_its_room_in_a_full_store() {
	serve 256M
	exits 28 'no room to reserve 1 GiB' urbd create thick -s 1G --thick-provision
	urbd create thick -s 160M --thick-provision
	urbd create thin -s 1G
	crash_and_restart
	assert_eq "$(field '.images[0].used_size' du thick)" $((160 << 20))
	refused 'No space' image_io thin 'write -P 1 0 128M'
	image_io thick 'write -P 2 0 160M'
	has_byte thick 2 0 160M
	exits 28 'no room to reserve' urbd resize thick -s 200M
	exits 28 'is thick' urbd snap create thick@s
	image_io thick 'discard 0 160M'
	refused 'No space' image_io thin 'write -P 1 128M 64M'
	urbd sparsify thick
	assert_eq "$(field .thick_bytes df)" 0
	image_io thin 'write -P 1 128M 64M'
}

run_tests "$@"
