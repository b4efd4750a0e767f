#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Migrations to and from a real Ceph cluster.
# shellcheck source=selftests/migration-lib.sh
. "${0%/*}/../migration-lib.sh"
# shellcheck source=selftests/ceph-lib.sh
. "${0%/*}/../ceph-lib.sh"

test_timeout=$(by_length 240 1200)
ceph_auth=cephx

# serve_model NAME MIB [IMPORT_OPTION...]: the image holds the file "model".
serve_model() {
	serve
	make_source model "$2"
	urbd import --no-progress model "$1" "${@:3}"
}

ceph_model() {
	serve
	make_source model "$2"
	rbd import --no-progress model "$1"
}

ceph_holds() {
	rbd export --no-progress "$1" - | cmp - "$2"
}

# snapshots rbd|urbd IMAGE
snapshots() {
	"$1" snap ls "$2" --format json | jq -r 'map("\(.name):\(.protected)") | join(" ")'
}

# in_ceph NAME: lists the image, and a copy that is on its way there.
in_ceph() {
	rbd ls | sed -n "/^$1\(\.urbd-migration\..*\)\?$/p"
}

has_begun() {
	urbd task list | jq -e ". == [] or .[0].progress > $(by_length 0 0.25)" >/dev/null
}

# configure [LINE]: makes own.conf, in one step.
configure() {
	cat "$CEPH_CONF" - <<<"${1:-}" >new.conf
	mv new.conf own.conf
}

# begin_slowly SOURCE DEST NAME: returns while the copy is part of the way. Only
# the clients that the daemon makes until then are slow.
begin_slowly() {
	configure
	urbd migration prepare "$1" "$2" --conf own.conf
	configure "rbd_qos_bps_limit = $(by_length 3000000 40000000)"
	urbd task add migration execute "$3"
	wait_until has_begun
	configure
}

# With --daemon it would log to syslog.
start_logging_daemon() {
	urbdd --store "$store" &>>"$daemon_log" &
	daemon_pid=$!
	wait_until urbd ls
}

# Looks for the key as text, and for its secret as bytes.
no_key_in() {
	local key
	key=$(ceph-authtool "$ceph_dir/keyring" --print-key --name client.admin)
	python3 - "$key" "$@" <<-'END'
		import base64, mmap, os, sys
		key = sys.argv[1]
		for path in filter(os.path.getsize, sys.argv[2:]):
		    data = mmap.mmap(os.open(path, os.O_RDONLY), 0, prot=mmap.PROT_READ)
		    for secret in key[16:-4].encode(), base64.b64decode(key)[12:]:
		        assert data.find(secret) < 0, f"the key is in {path}"
	END
}

test_an_image_in_use_goes_to_Ceph_and_back_with_its_snapshots() {
	serve_model trip 12 --object-size 1M --stripe-unit 64K --stripe-count 2
	cp model one
	urbd snap create trip@one
	urbd snap protect trip@one
	urbd resize --no-progress trip --size 8 --allow-shrink
	truncate --size 8M model
	both_io trip model 'write -z 1M 100k' 'write -P 2 3M 5000'
	cp model two
	urbd snap create trip@two
	urbd image-meta set trip owner me
	urbd image-meta set trip place here
	start_load trip

	urbd migration prepare trip ceph:rbd/trip
	migration execute trip
	load_advances
	urbd snap unprotect trip@one
	urbd snap protect trip@two
	migration commit ceph:rbd/trip
	load_advances
	assert_eq "$(urbd ls)" ''
	assert_eq "$(snapshots rbd trip)" 'one:false two:true'
	assert_eq "$(rbd info trip --format json | jq -c '[.order, .stripe_count]')" '[20,2]'
	assert_eq "$(rbd image-meta get trip owner)" me
	ceph_holds trip@one one
	ceph_holds trip@two two

	rbd image-meta set trip owner you
	urbd migration prepare ceph:rbd/trip home --object-size 2M
	urbd image-meta set home place home
	migration execute home
	load_advances
	migration commit home
	assert_eq "$(snapshots rbd trip)" 'one:false two:true'
	freeze_ceph
	stop_load
	kill_daemon
	start_daemon
	assert_eq "$(snapshots urbd home)" 'one:false two:true'
	assert_eq "$(field . image-meta list home)" '{"owner":"you","place":"home"}'
	holds home model
	holds home@one one
	holds home@two two
	stop_daemon
	urbd store check "$store"
}

test_abort_on_the_way_to_Ceph_keeps_every_write_and_leaves_no_copy() {
	serve_model stay 8
	start_load stay
	urbd migration prepare stay ceph:rbd/stay
	migration execute stay
	load_advances
	migration abort stay
	stop_load
	holds stay model
	assert_eq "$(snapshots urbd stay)" ''
	assert_eq "$(in_ceph stay)" ''
}

test_abort_on_the_way_from_Ceph_leaves_every_write_there() {
	ceph_model there 8
	start_load ceph:rbd/there
	urbd migration prepare ceph:rbd/there here
	migration execute here
	load_advances
	migration abort here
	stop_load
	assert_eq "$(urbd ls)" ''
	assert_eq "$(snapshots rbd there)" ''
	ceph_holds there model
}

# write_anywhere NAME BYTE: to the local image, or else to the one in Ceph.
write_anywhere() {
	local command="write -P $2 $((RANDOM * 200)) 70000"
	both_io "$1" model "$command" || both_io "ceph:rbd/$1" model "$command"
}

# step_is_over STEP NAME
step_is_over() {
	local state
	state=$(field .migration.state status "$2") || state=null
	[ "$state" = null ] || [ "$1 $state" = 'execute executed' ]
}

# despite_kills STEP NAME: each kill comes later in the step than the one before.
despite_kills() {
	local round
	for ((round = 1; round <= $(by_length 1 20); round++)); do
		migration "$1" "$2" &
		write_anywhere "$2" "$round"
		sleep "$((round * 150 + RANDOM % 150))e-3"
		kill_daemon
		wait $! || true
		start_daemon
		! step_is_over "$1" "$2" || break
	done
	migration "$1" "$2" || step_is_over "$1" "$2"
	wait_until no_tasks
}

test_both_ways_resume_after_a_kill_at_any_point() {
	serve_model killed "$(by_length 12 256)"
	cp model old
	urbd snap create killed@old
	begin_slowly killed ceph:rbd/killed killed
	despite_kills execute killed
	despite_kills commit killed
	assert_eq "$(urbd ls)" ''
	ceph_holds killed model
	begin_slowly ceph:rbd/killed killed killed
	despite_kills execute killed
	despite_kills commit killed
	holds killed model
	holds killed@old old
	assert_eq "$(snapshots urbd killed) $(snapshots rbd killed)" 'old:false old:false'
	stop_daemon
	urbd store check "$store"
}

test_a_cluster_that_dies_or_stops_mid_transfer_loses_no_write() {
	local commit
	serve_model outage "$(by_length 12 256)"
	start_load outage
	begin_slowly outage ceph:rbd/outage outage
	kill_ceph
	load_advances
	resume_ceph
	wait_until no_tasks

	freeze_ceph
	migration commit outage &
	commit=$!
	wait_until state_is outage committing
	load_advances
	thaw_ceph
	wait "$commit"

	begin_slowly ceph:rbd/outage outage outage
	if [ -n "${URBD_SOAK:-}" ]; then kill_ceph; else freeze_ceph; fi
	urbd create other --size 1
	image_io other 'write 0 4k' flush
	thaw_ceph
	resume_ceph
	wait_until no_tasks
	migration commit outage
	stop_load
	holds outage model
}

test_a_forced_abort_needs_no_cluster() {
	serve_model forced 4
	urbd migration prepare forced ceph:rbd/forced
	freeze_ceph
	urbd task add migration execute forced
	wait_until state_is forced executing
	migration abort forced --force
	state_is forced null
	holds forced model
	thaw_ceph
}

test_snapshots_that_change_meanwhile_arrive_as_they_end_up() {
	serve_model history 4
	urbd snap create history@a
	cp model a
	both_io history model 'write -P 1 0 1M'
	urbd snap create history@b
	urbd snap protect history@a
	urbd migration prepare history ceph:rbd/history
	migration execute history
	urbd snap rm --no-progress history@b
	urbd snap rename history@a history@b
	both_io history model 'write -P 2 512k 1M'
	urbd snap create history@c
	migration commit history
	assert_eq "$(snapshots rbd history)" 'b:true c:false'
	ceph_holds history@b a
	ceph_holds history@c model
	ceph_holds history model
}

# reshape_history rbd|urbd CLONE SPEC: leaves its models in "first" and "model".
reshape_history() {
	both_io "$3" model 'write -P 1 100k 5000' 'write -z 4M 1M'
	"$1" snap create --no-progress "$2@first"
	cp model first
	"$1" resize --no-progress "$2" --size 5632K --allow-shrink
	"$1" resize --no-progress "$2" --size 12M
	truncate --size 5632K model
	truncate --size 12M model
	both_io "$3" model 'write -P 2 11M 4k' 'write -z 0 1M'
}

test_a_clone_that_shrank_and_grew_arrives_flat_in_Ceph() {
	serve_model elder 8
	urbd snap create elder@base
	urbd clone elder@base leaver
	reshape_history urbd leaver leaver
	urbd migration prepare leaver ceph:rbd/leaver --image-feature layering
	migration execute leaver
	migration commit leaver
	ceph_holds leaver@first first
	ceph_holds leaver model
	urbd snap rm --no-progress elder@base
	stop_daemon
	urbd store check "$store"
}

test_a_clone_that_shrank_and_grew_arrives_flat_from_Ceph() {
	ceph_model parent 8
	rbd snap create --no-progress parent@base
	rbd clone --rbd-default-clone-format 2 parent@base comer
	reshape_history rbd comer ceph:rbd/comer
	urbd migration prepare ceph:rbd/comer comer
	migration execute comer
	migration commit comer
	holds comer@first first
	holds comer model
}

test_what_would_be_lost_or_overwritten_is_refused() {
	serve_model family 4
	rbd create taken --size 1
	exits 17 'already has' urbd migration prepare family ceph:rbd/taken
	exits 2 '' urbd migration prepare ceph:rbd/none new
	exits 17 exists urbd migration prepare ceph:rbd/taken family
	exits 22 rbd_default_data_pool urbd migration prepare family ceph:rbd/new --data-pool rbd
	exits 22 'neither end' urbd migration prepare ceph:rbd/taken ceph:rbd/other
	urbd snap create family@base
	urbd migration prepare family ceph:rbd/family
	migration execute family
	urbd clone family@base child
	exits 16 'flatten or remove it first' migration commit family
	state_is family executed
	holds child model
	rbd info taken

	urbd rm --no-progress child
	rbd rename taken family
	exits 17 'already has' migration commit family
	rbd rename family taken
	qemu-io -r -f raw -c 'sleep 600000' "$(nbd_uri family@base)" &
	defer kill $!
	wait_until has_watcher family@base
	exits 16 'in use' migration commit family
	assert_match "$(in_ceph family)" '^family\.urbd-migration\.[0-9a-f]{8}$'
	holds family model
}

test_a_copy_that_someone_else_wrote_to_is_never_committed() {
	serve_model tried 4
	urbd migration prepare tried ceph:rbd/tried
	refused 'No such file' rbd info tried
	migration execute tried
	rbd bench "$(in_ceph tried)" --io-type write --io-size 4K --io-total 4K
	exits 116 'someone else has changed the copy' migration commit tried
	migration abort tried
	holds tried model
}

# stop_at_rename NAME: commits, and stops the daemon once the copy has that name.
# Seldom, it has switched by then. Only Debian's Python has the module.
stop_at_rename() {
	serve_model "$1" 4
	urbd migration prepare "$1" "ceph:rbd/$1" --image-feature layering
	migration execute "$1"
	task=$(urbd task add migration commit "$1" | jq -r .id)
	defer kill -CONT "$daemon_pid"
	/usr/bin/python3 - "$1" "$daemon_pid" <<-'END'
		import contextlib, os, rados, signal, sys
		with rados.Rados(conffile="") as cluster, cluster.open_ioctx("rbd") as pool:
		    while True:
		        with contextlib.suppress(rados.ObjectNotFound):
		            pool.stat("rbd_id." + sys.argv[1])
		            break
		    os.kill(int(sys.argv[2]), signal.SIGSTOP)
	END
}

test_a_write_to_a_copy_that_a_kill_left_under_its_name_is_noticed() {
	stop_at_rename early
	kill_daemon
	rbd bench early --io-type write --io-size 4K --io-total 4K
	start_daemon
	if [ -n "$(urbd ls)" ]; then
		exits 116 'someone else has changed the copy' migration commit early
		assert_match "$(in_ceph early)" '^early\.urbd-migration\.[0-9a-f]{8}$'
		holds early model
	fi
}

test_half_a_rename_in_ceph_stops_neither_abort_nor_commit() {
	serve_model halved 4
	urbd migration prepare halved ceph:rbd/halved
	second_name "$(in_ceph halved)" halved
	migration abort halved
	urbd migration prepare halved ceph:rbd/halved
	migration execute halved
	second_name "$(in_ceph halved)" halved
	migration commit halved
	ceph_holds halved model
}

test_a_cancelled_commit_takes_the_name_back() {
	local task cancel
	stop_at_rename undone
	urbd task cancel "$task" &
	cancel=$!
	sleep 0.3
	kill -CONT "$daemon_pid"
	wait "$cancel" || no_tasks
	if [ -n "$(urbd ls)" ]; then
		assert_match "$(in_ceph undone)" '^undone\.urbd-migration\.[0-9a-f]{8}$'
	fi
	migration commit undone || step_is_over commit undone
	assert_eq "$(snapshots rbd undone)" ''
	ceph_holds undone model
}

test_another_client_of_the_source_must_leave_and_its_writes_arrive() {
	ceph_model shared 8
	urbd migration prepare ceph:rbd/shared shared
	migration execute shared
	rbd bench shared --io-type write --io-pattern rand --io-size 4K --io-total 64K
	mkfifo leave
	/usr/bin/python3 - <<-'END' &
		import rados, rbd
		with rados.Rados(conffile="") as cluster, rbd.Image(cluster.open_ioctx("rbd"), "shared"):
		    open("opened", "w").close()
		    open("leave").read()
	END
	wait_until test -e opened
	exits 16 'in use by another client' migration commit shared
	echo >leave
	wait $!
	migration commit shared
	rbd export --no-progress shared changed
	refused differ cmp model changed
	holds shared changed
	kill_daemon
	start_daemon
	exits 116 "migrated to 'rbd/shared'" urbd export ceph:rbd/shared stale
	refused 'not available|not found' image_io ceph:rbd/shared 'read 0 4k'
	urbd rm --no-progress shared
	holds ceph:rbd/shared changed
}

test_no_key_shows_in_output_or_log_or_store() {
	make_store 256M
	start_logging_daemon
	urbd create secret --size 4
	ceph-authtool "$ceph_dir/keyring" --print-key --name client.admin >key
	sed 's/key = /key /' "$ceph_dir/keyring" >broken
	cp "$ceph_dir/keyring" ring
	{
		! urbd migration prepare secret ceph:rbd/secret --keyring broken || fail accepted
		! urbd migration prepare secret ceph:rbd/secret --conf key || fail accepted
		! urbd migration prepare secret ceph:rbd/secret --key "$(<key)" || fail accepted
		urbd migration prepare secret ceph:rbd/secret --keyring ring
		cp broken ring
		! migration execute secret || fail accepted
		urbd status secret
		cp "$ceph_dir/keyring" ring
		migration execute secret
		migration commit secret
		urbd migration prepare ceph:rbd/secret secret --keyfile key
		urbd task add migration execute secret
	} &>said
	wait_until no_tasks
	stop_daemon
	grep 'cannot execute' "$daemon_log"
	no_key_in said "$store" "$daemon_log"
	refused 'the key is in key' no_key_in key
}

test_a_missing_configuration_is_not_taken_for_a_missing_image() {
	local writer
	ceph_model patient 4
	configure
	urbd migration prepare ceph:rbd/patient patient --conf own.conf
	stop_daemon
	rm own.conf
	start_logging_daemon
	both_io patient model 'write -P 1 0 4k' &
	writer=$!
	wait_until grep -q 'own.conf' "$daemon_log"
	refused own.conf migration abort patient
	configure
	wait "$writer"
	migration abort patient
	ceph_holds patient model
}

test_a_snapshot_in_Ceph_can_be_imported() {
	ceph_model golden 8
	rbd snap create --no-progress golden@v1
	exits 22 snapshot urbd migration prepare --import-only ceph:rbd/golden vm
	urbd migration prepare --import-only ceph:rbd/golden@v1 vm
	holds vm model
	migration execute vm
	migration commit vm
	holds vm model
}

verify_until_stopped() {
	until [ -e stop ]; do
		verifying_fio --name=load --filename=mnt/file --size=8M --bsrange=4k-64k
	done
}

# still_writes PID
still_writes() {
	local count=$(($(writes_done "$device") + 300))
	until has_written "$device" "$count"; do
		! process_gone "$1" || fail "fio saw an error"
		sleep 0.1
	done
}

# round_trip CEPH_CONF
round_trip() {
	local load step pools=()
	export CEPH_CONF=$1
	serve_image --size 128M
	make_fs ext4 "$device"
	mount_on mnt "$device"
	write_files mnt
	verify_until_stopped &
	load=$!
	for step in 'prepare disk ceph:rbd/ext4' 'execute disk' 'commit disk' restart \
		'prepare ceph:rbd/ext4 disk' 'execute disk' 'commit disk' restart; do
		still_writes "$load"
		if [ "$step" = restart ]; then
			kill_daemon
			start_daemon
		else
			# shellcheck disable=SC2086 # several words
			urbd migration $step
		fi
		[ "$step" != 'commit disk' ] || pools+=("$(field '.[0].pool' showmapped)")
	done
	still_writes "$load"
	touch stop
	wait "$load"
	assert_eq "${pools[*]}" 'ceph:rbd rbd'
	umount mnt
	check_fs ext4 "$device"
	mount_on mnt "$device"
	verify_files mnt
}

if [ -n "${URBD_SOAK:-}" ]; then
	test_ext4_under_a_verifying_fio_goes_to_Ceph_and_back() {
		in_guest --host-loopback -- round_trip "$CEPH_CONF"
	}

	test_a_store_that_fills_up_stops_the_copy_until_there_is_room() {
		serve 256M
		head -c 300M /dev/urandom >model
		rbd import --no-progress model big
		urbd migration prepare ceph:rbd/big big
		exits 28 'No space' migration execute big
		both_io big model 'write -P 1 0 4k'
		urbd store grow --size 1G
		migration execute big
		migration commit big
		holds big model
	}

	test_a_sparse_terabyte_goes_to_Ceph_and_back() {
		local data=(0 4G 700G 1023G)
		serve
		urbd create wide --size 1T
		image_io wide "${data[@]/*/write -P 5 & 1M}"
		urbd migration prepare wide ceph:rbd/wide
		migration execute wide
		migration commit wide
		urbd migration prepare ceph:rbd/wide wide
		migration execute wide
		migration commit wide
		image_io wide "${data[@]/*/read -P 5 & 1M}"
		assert_eq "$(field 'map(.length) | add' diff wide)" $((4 << 20))
	}
fi

[ "${1:-}" != --call ] || run_tests "$@"
run_tests_with_ceph "$@"
