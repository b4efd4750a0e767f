#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Images in a real cluster that asks for keys, with and without a cache.
# shellcheck source=selftests/nbd-lib.sh
. "${0%/*}/../nbd-lib.sh"
# shellcheck source=selftests/lib-fs.sh
. "${0%/*}/../lib-fs.sh"
# shellcheck source=selftests/ceph-lib.sh
. "${0%/*}/../ceph-lib.sh"

ceph_auth=cephx

# serve_far NAME: a daemon, a new image in Ceph as $far, and its URI as $uri.
serve_far() {
	make_store
	start_daemon --set memory_target=128M
	rbd create "$1" --size 8M
	name=$1 far=ceph:rbd/$1 uri=$(nbd_uri "ceph:rbd/$1")
}

# serve_cached NAME
serve_cached() {
	serve_far "$1"
	urbd persistent-cache enable "$far" --size 8M
}

# The first byte of each of the first four MiB of what COMMAND exports.
first_bytes() {
	local mib
	rm -f exported
	"$@" --no-progress exported
	for mib in 0 1 2 3; do
		od -An -tu1 -j "${mib}M" -N1 exported
	done | xargs
}

in_cluster() {
	first_bytes rbd export "${1:-$name}"
}

cache_is() {
	urbd persistent-cache ls --format json | jq -e ".[0] | $1" >/dev/null
}

# rbd 16 has no name for the feature's bit.
is_marked() {
	local id
	id=$(rbd info "$name" --format json | jq -r .id)
	rados --pool rbd getomapval "rbd_header.$id" features features.bin >&2
	od -An -tu8 features.bin | jq '. / 2048 | floor % 2 == 1'
}

# hold_client STEP...: connects, writes 1s to the first MiB, and does the steps
# on `proceed`, which gives all replies. It then stays until `leave`.
hold_client() {
	nbd-raw 1 "go=$far" write=0,1M data=1M,1 reply mark=ready await=proceed \
		"$@" mark=finished await=leave >replies &
	client=$!
	wait_until test -e ready
}

proceed() {
	touch proceed
	wait_until test -e finished
}

leave() {
	touch leave
	wait "$client"
	assert_eq "$(xargs <replies)" "$1"
	rm ready proceed finished leave
}

# With the cluster frozen, flushes 2s to the second MiB, and then 3s to the
# third. Only the 2s can be on their way.
get_ahead() {
	hold_client write=1M,1M data=1M,2 reply flush reply write=2M,1M data=1M,3 reply flush reply
	wait_until cache_is '.dirty_requests == 0'
	freeze_ceph
	proceed
	leave "0 0 0 0 0"
	cache_is '.dirty_bytes == 2097152 and (.clean | not)'
}

test_images_are_listed_shown_and_copied_both_ways() {
	serve_far shown
	assert_eq "$(grep -c librbd "/proc/$daemon_pid/maps")" 0
	rbd namespace create rbd/space
	qio "$uri" 'write -P 1 1000 5M' 'discard 1M 1M'
	rbd snap create --no-progress shown@first
	qio "$uri" 'write -P 3 2M 1M'
	assert_eq "$(in_cluster)" "0 0 3 1"
	refused 'ermission|read-only' qio "$(nbd_uri "$far@first")" 'write 0 512'
	assert_eq "$(urbd info "$far" --format json | jq -S 'del(.access_timestamp)')" \
		"$(rbd info shown --format json | jq -S 'del(.access_timestamp)')"

	urbd export "$far@first" - | cmp - <(rbd export --no-progress shown@first -)
	urbd deep cp "$far" near
	urbd deep cp near ceph:rbd/space/back
	urbd cp near@first ceph:rbd/space/flat
	refused "data pool" urbd cp near ceph:rbd/space/odd --data-pool absent
	assert_eq "$(in_cluster rbd/space/back)" "0 0 3 1"
	assert_eq "$(in_cluster rbd/space/back@first)" "0 0 1 1"
	assert_eq "$(in_cluster rbd/space/flat)" "0 0 1 1"
	assert_eq "$(urbd ls ceph:rbd/space --format json)" '["back","flat"]'
	assert_eq "$(urbd ls -l ceph:rbd/space --format json | jq -S .)" \
		"$(rbd ls -l rbd/space --format json | jq -S .)"

	refused 'already exists' urbd cp near "$far"
	refused "does not exist: 'urbd ls ceph:rbd'" urbd info ceph:rbd/absent
	refused "no pool 'absent'" urbd ls ceph:absent
	refused 'use rbd for this' urbd rm "$far"
	rbd config image set shown rbd_non_blocking_aio false
	refused 'would stall local images' urbd export "$far" -
}

test_a_silent_cluster_holds_up_only_its_own_images() {
	serve_far silent
	urbd create near --size 8M
	hold_client write=1M,1M data=1M,2 mark=sent reply
	freeze_ceph
	touch proceed
	wait_until test -e sent
	urbd info "$far" &
	qio "$(nbd_uri near)" 'write -P 5 0 1M' flush 'read -P 5 0 1M'
	urbd snap create near@meanwhile
	[ ! -e finished ] || fail "a write completed without the cluster"
	thaw_ceph
	wait $!
	proceed
	leave "0 0"
	assert_eq "$(in_cluster)" "1 2 0 0"
}

# verify URI [FIO_OPTION...]: random writes, which are then read back.
verify() {
	fio --name verify --ioengine nbd --uri "$1" --size 4M --rw randwrite --bs 16k \
		--iodepth 8 --fsync 16 --verify crc32c --verify_state_save 0 --minimal "${@:2}"
}

has_objects() {
	rados --pool rbd ls | grep "$(urbd info "ceph:rbd/$1" --format json | jq -r .id)\."
}

test_killing_the_cluster_under_load_loses_nothing() {
	local plain cached
	serve_cached cached
	rbd create plain --size 32M
	verify "$uri" --rate_iops ,200 &
	cached=$!
	verify "$(nbd_uri ceph:rbd/plain)" --rate_iops ,200 &
	plain=$!
	wait_until has_objects plain
	kill_ceph
	resume_ceph
	wait "$plain"
	wait "$cached"
	urbd persistent-cache disable "$far"
	verify "$uri" --verify_only
}

test_a_killed_daemon_leaves_no_half_copy_and_no_lock() {
	local partial
	serve_far killed
	hold_client
	kill_daemon
	proceed
	leave 0
	start_daemon
	qio "$uri" 'read -P 1 0 1M' 'write -P 2 1M 1M'

	mkfifo source
	urbd import source ceph:rbd/halved &
	exec 3>source
	head -c 9M /dev/zero | tr '\0' '\4' >&3
	kill_daemon
	exec 3>&-
	! wait $! || fail "the import succeeded"
	refused 'No such file' rbd info halved
	partial=$(rbd ls | grep partial)
	start_daemon
	urbd cp "$far" ceph:rbd/halved
	assert_eq "$(in_cluster halved)" "1 2 0 0"
	assert_eq "$(rbd ls | grep -c partial)" 0

	second_name halved "$partial"
	rbd rename halved spared
	urbd cp "$far" ceph:rbd/halved
	assert_eq "$(in_cluster spared)" "1 2 0 0"
}

test_a_cache_outlives_a_kill_and_a_stop_without_its_cluster() {
	cp "$CEPH_CONF" own.conf
	local CEPH_CONF=$PWD/own.conf
	serve_cached kept
	get_ahead
	stop_daemon
	sed -i '1i [broken' own.conf
	start_daemon
	wait_until cache_is .trouble
	cache_is '.state == "connecting" and .dirty_requests >= 2'
	sed -i 1d own.conf
	kill_daemon
	urbd store check "$store"
	thaw_ceph
	assert_eq "$(is_marked)" true
	assert_match "$(in_cluster)" "^1 [02] 0 0$"
	start_daemon
	assert_eq "$(first_bytes urbd export "$far")" "1 2 3 0"
	urbd persistent-cache flush "$far"
	wait_until cache_is '.state == "unused" and .clean'
	assert_eq "$(is_marked) $(rbd lock ls kept)" "false "
	assert_eq "$(in_cluster)" "1 2 3 0"
}

test_a_cache_keeps_writers_out_and_follows_snapshots_and_resizes() {
	local free
	serve_far shared
	free=$(urbd df --format json | jq .avail_bytes)
	refused 'from 4 MiB' urbd persistent-cache enable "$far" --size 1M
	refused 'no room for a cache of 1 GiB' urbd persistent-cache enable "$far"
	refused 'has no cache on this machine' urbd persistent-cache flush "$far"
	urbd persistent-cache enable "$far" --size 64M
	(($(urbd df --format json | jq .avail_bytes) <= free - (64 << 20)))
	refused 'has a cache already' urbd persistent-cache enable "$far"
	refused 'persistent-cache disable' urbd migration prepare "$far" near

	hold_client write=1M,1M data=1M,2 reply
	assert_eq "$(is_marked)" true
	assert_match "$(urbd status "$far")" "holds the exclusive lock.*host: $HOSTNAME.*state: active"
	urbd ls -l ceph:rbd | grep '^shared .* excl'
	assert_match "$(urbd info "$far")" 'features: .*dirty-cache'
	urbd cp "$far" near
	qio "$(nbd_uri near)" 'read -P 1 0 1M'
	refused 'Read-only' rbd bench shared --io-type write --io-total 4K
	refused 'is in use' urbd persistent-cache invalidate "$far"
	rbd snap create --no-progress shared@taken
	assert_eq "$(in_cluster shared@taken)" "1 0 0 0"
	rbd resize --no-progress shared --size 48M
	wait_until sh -c "[ \$(nbdinfo --size '$uri') = $((48 << 20)) ]"

	urbd persistent-cache disable "$far"
	proceed
	assert_eq "$(is_marked) $(in_cluster)" "false 1 2 0 0"
	leave "0 0"
	assert_eq "$(urbd persistent-cache ls)" ""
	wait_until sh -c "[ \$(urbd df --format json | jq .avail_bytes) -gt $((free - (32 << 20))) ]"
}

test_the_cache_of_a_replaced_image_can_be_removed() {
	serve_cached replaced
	rbd rename replaced former
	rbd create replaced --size 8M
	urbd persistent-cache disable "$far"
	assert_eq "$(urbd persistent-cache ls)" ""
}

stop_other() {
	[ ! -s "$scratch/other.run/urbdd.pid" ] || kill "$(<"$scratch/other.run/urbdd.pid")"
}

# Another machine takes the image over, and writes 9s from the third MiB on.
# Without `rbd lock rm` it would wait until Ceph gives up on the dead client.
take_over() {
	local store=$scratch/other URBD_RUN_DIR=$scratch/other.run daemon_pid
	[ -e "$store" ] || make_store
	start_daemon --set memory_target=128M
	defer stop_other
	refused "a cache on $HOSTNAME may hold newer data" urbd export "$far" -
	rbd lock ls "$name" --format json | jq -r '.[0] | .id, .locker' |
		xargs -d '\n' rbd lock rm "$name"
	urbd persistent-cache invalidate "$far"
	qio "$(nbd_uri "$far")" 'write -P 9 2M 2M'
	stop_daemon
}

come_into_conflict() {
	get_ahead
	kill_daemon
	thaw_ceph
	take_over
	start_daemon
	refused 'another client has taken' urbd persistent-cache flush "$far"
	cache_is '.state == "conflict"'
	assert_match "$(urbd health || true)" 'HEALTH_ERR.*CACHE_STUCK'
	refused 'another client has taken' urbd export "$far" -
	assert_match "$(in_cluster)" "^1 [02] 9 9$"
}

test_a_conflict_waits_for_the_user_to_choose() {
	serve_cached contested
	come_into_conflict
	urbd persistent-cache flush --force "$far"
	assert_eq "$(in_cluster)" "1 2 3 9"

	come_into_conflict
	urbd persistent-cache invalidate "$far"
	assert_eq "$(urbd persistent-cache ls)" ""
	qio "$uri" 'read -P 9 2M 2M'
}

test_keys_appear_nowhere() {
	local key wrong
	local far=ceph:rbd/secret
	rbd create secret --size 8M
	make_store
	urbdd --store "$store" --set memory_target=128M 2>log &
	daemon_pid=$!
	wait_until urbd ls
	key=$(ceph-authtool "$ceph_dir/keyring" --print-key)
	wrong=$(ceph-authtool --gen-print-key)
	echo "$key" >keyfile
	printf '[client.admin]\nkey = %s\n' "$wrong" >wrong.keyring
	printf '[client.admin\nkey = %s\n' "$key" | tee broken.keyring >broken.conf
	{
		urbd persistent-cache enable "$far" --keyfile keyfile --size 8M
		qio "$(nbd_uri "$far")" 'write 0 4k'
		urbd status "$far" --keyfile keyfile --format json
		urbd persistent-cache ls --format json
		refused 'denies this user|valid key' urbd ls ceph:rbd --keyring wrong.keyring
		for flag in --keyring=broken.keyring --conf=broken.conf "--key=$key" --keyfile=wrong.keyring; do
			if urbd ls ceph:rbd "$flag"; then
				fail "it worked with ${flag%%=*}"
			fi
		done
	} >output 2>&1
	stop_daemon
	grep -q ceph:rbd/secret output
	grep -q serving log
	assert_eq "$(grep -lF -e "$key" -e "$wrong" output log "$store")" ""
}

# guest_sync_files CEPH_CONF DIRECTORY: copies its files, through a killed daemon.
guest_sync_files() {
	local file
	export CEPH_CONF=$1
	store=/dev/disk0
	start_daemon
	map_image ceph:rbd/ext4
	mount_on mnt "$device"
	for file in "$2"/*; do
		cp "$file" mnt
		sync "mnt/${file##*/}"
		if [[ $file = */15 ]]; then
			kill_daemon
			start_daemon
		fi
	done
	cache_is '.dirty_requests > 6'
	cut_power
}

recover_from_cluster() {
	rbd export --no-progress ext4 "$1"
	e2fsck -y -E journal_only "$1"
	e2fsck -fn "$1"
}

# Until untrace. librbd's threads go on.
stall_main_thread() {
	strace -o calls -p "$daemon_pid" -e inject=all:delay_enter=600s &
	tracer=$!
	defer untrace
	wait_until grep -q '^TracerPid:.[1-9]' "/proc/$daemon_pid/status"
}

test_a_shrink_that_is_undone_at_once_still_cuts_off_the_cache() {
	local size
	serve_cached undone
	get_ahead
	stall_main_thread
	thaw_ceph
	for size in 2 8; do
		rbd resize --no-progress undone --allow-shrink --size "${size}M"
	done
	untrace
	qio "$uri" 'read -P 2 1M 1M' 'read -P 0 2M 6M'
	urbd persistent-cache flush "$far"
	assert_eq "$(in_cluster)" "1 2 0 0"
}

test_mempools_tell_what_librbd_takes() {
	local share='.pools[] | select(.name == "librbd").bytes / 1048576'
	PATH=$top/build:$PATH
	serve_far weighed
	urbd mempools --format json | jq -e "$share == 0"
	qio "$uri" 'write 0 4k'
	urbd mempools --format json | jq -e "$share | . > 2 and . < 32"
}

# The limit keeps the cluster far behind the cache.
if [ -n "${URBD_SOAK:-}" ]; then
	test_a_shrink_cuts_off_what_the_cache_holds() {
		local size steps=()
		serve_cached regrown
		rbd config image set regrown rbd_qos_write_iops_limit 1
		for _ in {1..8}; do
			steps+=('write=0,4096' 'data=4096,1' reply flush reply)
		done
		hold_client "${steps[@]}" write=3M,1M data=1M,3 reply
		proceed
		for size in 2 8; do
			rbd resize --no-progress regrown --allow-shrink --size "${size}M"
			wait_until sh -c "[ \$(nbdinfo --size '$uri') = $((size << 20)) ]"
		done
		touch leave
		wait "$client"
		qio "$uri" 'write -P 2 2M 1M'
		urbd persistent-cache flush "$far"
		assert_eq "$(in_cluster)" "1 0 2 0"
	}

	test_ext4_on_a_cached_device_survives_a_power_cut() {
		local number
		mkdir files
		for number in {10..20}; do
			head -c "${number}001" /dev/urandom >"files/$number"
		done
		mkfs.ext4 -q -b 4096 empty 32M
		rbd import --no-progress empty ext4
		rbd config image set ext4 rbd_qos_write_iops_limit 1
		make_store
		start_daemon
		urbd persistent-cache enable ceph:rbd/ext4 --size 32M
		stop_daemon
		in_guest --host-loopback --disk "$store" -- guest_sync_files "$CEPH_CONF" "$PWD/files"
		recover_from_cluster behind
		assert_eq "$(debugfs -R 'cat 20' behind)" ""

		start_daemon
		urbd persistent-cache flush ceph:rbd/ext4
		recover_from_cluster whole
		for number in {10..20}; do
			debugfs -R "cat $number" whole | cmp - "files/$number"
		done
	}
fi

[ "${1:-}" != --call ] || run_tests "$@"
run_tests_with_ceph "$@"
