#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Mapping, using and unmapping the module's devices.
# shellcheck source=selftests/lib.sh
. "${0%/*}/../lib.sh"
# shellcheck source=selftests/module-lib.sh
. "${0%/*}/../module-lib.sh"

# check_layout NAME PHYSICAL_BLOCK CREATE_OPTION...: NBD stripes by itself, so
# it tells whether the module put each byte in the right object.
check_layout() {
	local name=$1 physical=$2 dev
	shift 2
	urbd create "$name" --size 256K "$@"
	dev=$(urbd map "$name")
	assert_eq "$(<"/sys/block/${dev##*/}/queue/physical_block_size")" "$physical"
	dd if=data of="$dev" bs=256K oflag=direct status=none
	blkdiscard -o 3584 -l 70144 "$dev"
	blkdiscard -z -o 100864 -l 1024 "$dev"
	cmp expected "$dev"
	nbdcopy -C 1 "$(nbd_uri "$name")" - | cmp expected -
}

test_every_layout_puts_bytes_where_nbd_finds_them() {
	serve
	head -c 256K /dev/urandom | tee data >expected
	fallocate -p -o 3584 -l 70144 expected
	fallocate -p -o 100864 -l 1024 expected
	check_layout small 4096 --object-size 4K
	check_layout sectors 512 --object-size 4K --stripe-unit 512 --stripe-count 7
	check_layout wide 4096 --object-size 32M --stripe-unit 8K --stripe-count 100000
	assert_eq "$(attribute urbd1 stripe_count)" 7
	assert_eq "$(attribute urbd2 object_size)" $((32 << 20))
}

test_a_busy_unmap_names_the_user_and_changes_nothing() {
	serve disk
	urbd map disk
	echo '2048,16384' | sfdisk -q --no-reread /dev/urbd0
	mount_new /dev/urbd0p1
	refused "/dev/urbd0 is busy: it is mounted on $PWD/mnt" urbd unmap disk
	assert_eq "$status" 16
	refused 'in use' rmmod urbd

	mkfifo ready
	unshare -m sh -c 'echo >ready; exec sleep 1000' &
	read -r <ready
	umount mnt
	refused "mount namespace of process $!" urbd unmap /dev/urbd0
	kill "$!"
	wait "$!" || true

	dmsetup create above --noudevsync --table '0 8 linear /dev/urbd0p1 0'
	refused 'held by /dev/mapper/above' urbd unmap /dev/urbd0
	dmsetup remove above --noudevsync
	refused 'open in process [0-9]+' urbd unmap /dev/urbd0 3</dev/urbd0

	urbd unmap /dev/urbd0p1
	urbd rm --no-progress disk
	wait_until rmmod urbd
}

test_an_image_has_one_writer_and_any_number_of_readers() {
	serve disk
	urbd map disk
	refused '/dev/urbd0 holds the exclusive lock' urbd map disk
	assert_eq "$(urbd device map --read-only --image disk)" /dev/urbd1
	assert_eq "$(urbd showmapped --format json)" \
		'[{"id":"0","pool":"rbd","namespace":"","name":"disk","snap":"-","device":"/dev/urbd0"},{"id":"1","pool":"rbd","namespace":"","name":"disk","snap":"-","device":"/dev/urbd1"}]'
	refused 'Read-only' blockdev --setrw /dev/urbd1
	refused 'not permitted' dd if=/dev/zero of=/dev/urbd1 count=1

	head -c 4K /dev/urandom | tee data >/dev/urbd0
	cmp -n 4K data /dev/urbd1
	urbd resize --no-progress disk --size 5T
	assert_eq "$(</sys/block/urbd0/size)" $((5 << 31))
	assert_eq "$(</sys/block/urbd1/size)" $((5 << 31))

	refused 'name the device' urbd unmap -o force disk
	assert_match "$(urbd unmap disk 2>&1)" 'more than once, unmapping /dev/urbd0'
	assert_eq "$(urbd map disk)" /dev/urbd0

	urbd snap create disk@then
	assert_eq "$(attribute "$(urbd map disk@then)" read_only)" 1
	urbd unmap disk@then
}

test_a_null_device_never_shows_an_image_and_may_be_read_only() {
	serve disk
	urbd map disk
	urbd map null:1G
	assert_eq "$(</sys/block/urbd1/size)" $((1 << 21))
	cmp -n 1M /dev/zero /dev/urbd1
	dd if=/dev/urandom of=/dev/urbd0 bs=1M count=1 oflag=direct status=none
	dd if=/dev/urbd1 bs=1M count=1 iflag=direct status=none | cmp -n 1M /dev/zero
	urbd unmap null:1G

	# Its daemon takes any write, and the block layer lets this one through.
	dmsetup create above --noudevsync --table "0 8 linear $(urbd map -o ro null:1M) 0"
	defer dmsetup remove above --noudevsync
	refused 'Input/output error' dd if=/dev/zero of=/dev/dm-0 count=1 oflag=direct
}

test_the_module_is_loaded_on_demand_even_from_a_network_namespace() {
	use_module
	wait_until rmmod urbd
	make_store 256M
	unshare -n urbdd --store "$store" --daemon >>"$daemon_log" 2>&1
	daemon_pid=$(<"$URBD_RUN_DIR/urbdd.pid")
	refused 'missing' urbd map missing
	[ ! -d /sys/module/urbd ]
	assert_eq "$(unshare -n urbd map null:1M)" /dev/urbd0
	cmp -n 1M /dev/zero /dev/urbd0
	unshare -n urbd unmap /dev/urbd0
}

test_without_privilege_the_refusals_say_what_to_do() {
	local powerless=(setpriv --bounding-set '-sys_admin,-sys_module')
	serve
	urbd map null:1M
	refused 'as root' "${powerless[@]}" urbd unmap /dev/urbd0
	assert_match "$("${powerless[@]}" urbd showmapped)" /dev/urbd0
	urbd unmap /dev/urbd0
	stop_daemon

	"${powerless[@]}" urbdd --store "$store" --daemon >>"$daemon_log" 2>&1
	daemon_pid=$(<"$URBD_RUN_DIR/urbdd.pid")
	refused 'urbdd may not use the urbd module: run it as root' urbd map null:1M
	wait_until rmmod urbd
	refused 'cannot load the urbd module.*as root' "${powerless[@]}" urbd map null:1M
}

run_tests "$@"
