#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Mirroring to another urbd. A script and a second daemon stand in for ssh.
# shellcheck source=selftests/lib.sh
. "${0%/*}/../lib.sh"
# shellcheck source=selftests/mirror-lib.sh
. "${0%/*}/../mirror-lib.sh"

# far COMMAND...: runs it at the second site.
far() {
	URBD_RUN_DIR=$scratch/far "$@"
}

start_far() {
	far urbdd --store far.store --daemon >>"$daemon_log" 2>&1
}

# signal_far SIGNAL
signal_far() {
	local daemon_pid
	daemon_pid=$(<"$scratch/far/urbdd.pid")
	signal_daemon "$1"
}

# Like ssh, it hands its words to a shell. Files beside it make it misbehave.
write_ssh() {
	cat >ssh <<-'END'
		#!/bin/bash
		cd "${0%/*}" || exit
		export URBD_RUN_DIR=$PWD/far
		# Enough gets through for the replica to write some of it.
		stall() {
			dd bs=4K count=600 2>"records.$$"
			(($(sed -n 's/ records in//p' "records.$$") == 600)) || return
			echo $$ >stalled
			while [ -e "$1" ]; do sleep 0.05; done
			[ -e cut ] || cat
		}
		if [ -e down ]; then
			printf 'ssh: no route to host\033[1m\n' >&2
			exit 255
		elif [ -e mute ]; then
			echo $$ >stalled
			exec sleep infinity
		elif [ -e stall-out ]; then
			sh -c "$*" < <(stall stall-out)
		elif [ -e stall-in ]; then
			sh -c "$*" | stall stall-in
		elif [ -e deaf ]; then
			# The answers to open, hold and receive get through.
			sh -c "$*" | { dd bs=1 count=15 status=none && sed -zu 3q && sleep infinity; }
		elif [ -e garble ]; then
			sh -c "$*" < <(stdbuf -o0 tr '\252' '\253')
		else
			[ ! -e motd ] || cat motd
			exec sh -c "$*"
		fi
	END
	chmod +x ssh
}

# start_sites [PEER_FLAG...]
start_sites() {
	start_primary
	urbd store create far.store --size 256M
	start_far
	defer signal_far TERM
	far urbd mirror pool enable rbd image --site-name away
	write_ssh
	urbd mirror pool peer add rbd away --command "$scratch/ssh urbd" "$@"
}

start_mirror() {
	start_sites
	mirror enable disk snapshot
	catch_up
}

assert_in_step() {
	assert_eq "$(far digest "${1:-disk}")" "$(digest "${1:-disk}")"
}

far_has() {
	[ "$(far digest disk)" = "$(digest disk)" ]
}

# Once it returns, a transfer has stopped halfway, until the file FLAG goes.
# stall FLAG COMMAND...
stall() {
	rm -f stalled
	touch "$1"
	"${@:2}"
	wait_until test -s stalled
}

test_only_changes_travel_and_old_snapshots_go() {
	start_mirror
	assert_in_step
	assert_eq "$(moved disk)" $((3 * 1024 * 1024 + 4096))
	put disk 3 5M 8k
	qemu-io -f raw -c 'write -q -z 1M 1M' "$(nbd_uri disk)"
	urbd image-meta set disk owner $'a "b"\n'
	urbd config image set disk rbd_qos_iops_limit 100000
	assert_match "$(cycle disk)" '^Snapshot ID: [0-9]+$'
	assert_in_step
	assert_eq "$(moved disk)" $((3 * 1024 * 1024 + 4096 + 8192))
	assert_eq "$(far urbd image-meta ls disk --format json)" '{"owner":"a \"b\"\n"}'

	urbd resize --no-progress disk --size 2560K --allow-shrink
	urbd resize --no-progress disk --size 40M
	urbd image-meta rm disk owner
	cycle disk
	assert_in_step
	assert_eq "$(far urbd image-meta ls disk --format json | jq length)" 0
	assert_eq "$(status_of disk '[.state, .peer_sites[0].state, (.snapshots | length)] | join(" ")')" \
		'up+stopped up+replaying 1'
	assert_eq "$(far status_of disk '[.state, .peer_sites[0].site_name, (.snapshots | length)] | join(" ")')" \
		'up+replaying home 1'
	assert_eq "$(urbd snap ls disk)" ''
	assert_match "$(urbd info disk)" 'mirroring primary: true'

	# The replica stays, and nothing of the mirror does.
	mirror disable disk
	assert_eq "$(urbd snap ls --all disk)" ''
	assert_in_step
	refused 'is a replica: --force' far mirror disable disk
	far mirror disable --force disk
	far put disk 9 0 4k
	far urbd rm --no-progress disk
}

test_a_replica_and_a_mirrors_snapshots_cannot_be_changed() {
	local snap
	start_mirror
	snap=$(status_of disk '.snapshots[0].name')
	far urbd snap create --no-progress disk@own
	refused 'read-only|Permission denied' far put disk 9 0 4k
	refused replica far urbd resize disk --size 64M
	refused replica far urbd snap rollback disk@own
	refused replica far urbd sparsify disk
	urbd export-diff --no-progress disk diff
	refused replica far urbd import-diff diff disk
	refused 'is not primary' far mirror snapshot disk
	refused 'primary at another site' far mirror promote disk
	refused 'is primary: .*demote it first' mirror resync disk
	refused 'is mirrored' urbd rm disk
	refused 'is mirrored' urbd rename disk other
	refused 'is mirrored' urbd trash mv disk
	refused "is the mirror's" urbd snap rm --force "disk@$snap"
	refused "is the mirror's" urbd snap create "disk@${snap}x"
	refused 'has peers' urbd mirror pool disable rbd

	# A rollback travels, and the replica's own snapshots stay.
	urbd snap create --no-progress disk@before
	urbd snap limit set disk --limit 1
	far urbd snap limit set disk --limit 1
	put disk 4 2M 2M
	cycle disk
	assert_in_step
	urbd snap rollback --no-progress disk@before
	cycle disk
	assert_in_step
	assert_eq "$(far digest disk@own)" "$(digest disk)"
}

test_failover_and_failback_need_a_peer_at_one_site_only() {
	local before
	start_mirror
	put disk 3 8M 64k
	mkfifo commands
	qemu-io -f raw "$(nbd_uri disk)" <commands >opened &
	exec 3>commands
	wait_until test -s opened
	refused 'an NBD client .* may write' mirror demote disk
	exec 3>&-
	wait $!
	mirror demote disk --wait --no-progress
	refused 'read-only|Permission denied' put disk 9 0 4k
	assert_in_step
	assert_eq "$(far urbd mirror pool promote rbd)" 'Promoted 1 mirrored images'
	refused "primary at 'away'" mirror promote disk

	before=$(moved disk)
	far put disk 4 9M 12k
	far mirror demote disk
	mirror promote disk
	assert_in_step
	assert_eq $(($(moved disk) - before)) 12288
	put disk 5 0 4k
	cycle disk
	assert_in_step
	assert_eq "$(urbd health)" HEALTH_OK
}

test_a_split_brain_is_never_overwritten_unasked() {
	local ours theirs before
	start_mirror
	far mirror promote --force disk
	far put disk 3 4M 8k
	far urbd resize --no-progress disk --size 36M
	put disk 4 6M 1M
	urbd resize --no-progress disk --size 16M --allow-shrink
	ours=$(digest disk) theirs=$(far digest disk)
	refused 'split-brain: .*primary at both' cycle disk
	health_has "HEALTH_ERR.*MIRROR_SPLIT_BRAIN.*rbd/disk"
	assert_match "$(urbd mirror pool status)" 'health: ERROR.*1 error'

	mirror demote disk
	refused 'split-brain: the image here has changes' catch_up
	far mirror demote disk
	refused split-brain catch_up
	far mirror promote disk
	assert_eq "$(digest disk) $(far digest disk)" "$ours $theirs"

	before=$(moved disk)
	mirror resync disk
	catch_up
	assert_eq "$(digest disk) $(far digest disk)" "$theirs $theirs"
	assert_eq $(($(moved disk) - before)) 8192
	assert_eq "$(urbd health)" HEALTH_OK

	# Of a replica that is in step, a resync copies everything.
	mirror resync disk
	catch_up
	assert_in_step
	assert_eq $(($(moved disk) - before)) $((2 * 8192 + 3 * 1024 * 1024 + 4096))
	stop_daemon
	urbd store check --no-progress "$store"
}

test_killing_either_site_amid_a_transfer_loses_nothing() {
	local old round
	start_sites
	stall stall-out mirror enable disk
	assert_eq "$(far urbd ls)" ''
	signal_far KILL
	start_far
	assert_eq "$(far urbd ls)" ''
	rm stall-out
	wait_until catch_up

	for ((round = 10; round < ${URBD_SOAK:+40 + }12; round++)); do
		old=$(far digest disk)
		put disk "$round" 1M 6M
		stall stall-out mirror snapshot disk
		assert_eq "$(status_of disk '.peer_sites[0].state')" up+syncing
		# These must not prune what is on its way.
		put disk "$round" 20M 4k
		mirror snapshot disk
		if ((round % 2)); then
			signal_far KILL
			start_far
		else
			kill_daemon
			wait_until process_gone "$(<stalled)"
			start_daemon
		fi
		assert_eq "$(far digest disk)" "$old"
		rm stall-out
		wait_until catch_up
		assert_in_step
	done

	# The connection breaks, and both sites live on.
	old=$(far digest disk)
	put disk 9 1M 6M
	touch cut
	stall stall-out mirror snapshot disk
	touch down
	rm stall-out
	wait_until health_has MIRROR_FAILING
	assert_eq "$(far digest disk)" "$old"
	signal_far TERM
	urbd store check --no-progress far.store
	start_far
}

test_a_commit_that_the_primary_never_hears_of_is_no_split_brain() {
	start_mirror
	put disk 3 1M 2M
	touch deaf
	mirror snapshot disk
	wait_until far_has
	touch down
	kill_daemon
	start_daemon
	put disk 4 0 4k
	mirror snapshot disk
	rm deaf down
	catch_up
	assert_in_step
}

test_a_forced_promotion_drops_a_transfer_that_hangs() {
	local old
	start_mirror
	old=$(digest disk)
	put disk 3 0 6M
	stall stall-out mirror snapshot disk
	far mirror promote --force disk
	far put disk 4 31M 4k
	far put disk 0 31M 4k
	rm stall-out
	wait_until health_has MIRROR_SPLIT_BRAIN
	assert_eq "$(far digest disk)" "$old"
}

test_a_lost_site_fetches_its_images_and_survives_a_kill() {
	local wanted
	start_mirror
	wanted=$(digest disk)
	stop_daemon
	rm "$store"
	make_store 256M
	start_daemon
	urbd mirror pool enable rbd image
	urbd mirror pool peer add rbd away --command "$scratch/ssh urbd"
	refused 'the peer has no mirrored image' catch_up other
	far mirror promote --force disk
	catch_up
	assert_eq "$(digest disk)" "$wanted"
	# What was kept for the lost site can go.
	far urbd snap rm --no-progress --force "disk@$(far status_of disk '.snapshots[0].name')"
	assert_eq "$(far urbd snap ls --all disk --format json | jq -r '.[].namespace.type')" mirror

	catch_up
	far put disk 3 0 6M
	touch stall-in
	far mirror snapshot disk
	catch_up &
	wait_until test -s stalled
	kill_daemon
	start_daemon
	assert_eq "$(digest disk)" "$wanted"
	rm stall-in
	catch_up
	assert_in_step
}

test_a_bad_peer_shows_in_health_and_stalls_nothing() {
	local old
	start_mirror
	old=$(digest disk)
	touch down
	refused 'hung up; its command said: ssh: no route to host\\x1b' catch_up
	health_has "HEALTH_WARN.*MIRROR_FAILING.*'rbd/disk' with peer 'away'"
	assert_match "$(urbd metrics)" 'urbd_mirror_failing\{image="rbd/disk",peer="away"\} 1'
	echo Welcome >motd
	rm down
	refused 'must print nothing else' catch_up
	touch garble
	rm motd
	put disk 0xaa 0 4k
	refused 'damaged on its way' cycle disk
	assert_eq "$(far digest disk)" "$old"

	stall mute mirror snapshot disk
	rm garble
	put disk 3 0 4k
	mirror snapshot disk
	stop_daemon
	wait_until process_gone "$(<stalled)"
	start_daemon
	urbd mirror pool peer set rbd away timeout 1
	refused 'has not answered for 1 seconds' catch_up
	rm mute
	urbd mirror pool peer set rbd away timeout ''
	wait_until health_has HEALTH_OK
	catch_up
	assert_in_step
	assert_match "$(urbd metrics)" 'urbd_mirror_failing\{image="rbd/disk",peer="away"\} 0'
}

test_names_stay_text_and_a_strangers_image_is_left_alone() {
	# shellcheck disable=SC2016,SC1003 # it must not be expanded
	local name='rbd/a b/-$(touch x);`touch x` "é\'"'" old
	start_sites
	urbd namespace create 'rbd/a b'
	urbd cp --no-progress disk "$name"
	mirror enable "$name"
	refused "at the peer: namespace 'a b' does not exist" catch_up "$name"
	far urbd namespace create 'rbd/a b'
	catch_up "$name"
	assert_in_step "$name"
	[ ! -e x ]

	far urbd create disk --size 1M
	old=$(far digest disk)
	mirror enable disk
	refused 'not part of this mirror, and is left alone' catch_up
	assert_eq "$(far digest disk)" "$old"
	far urbd pool init second
	urbd mirror pool peer set rbd away pool second
	refused "at the peer: mirroring is not enabled for pool 'second'" catch_up
	far urbd mirror pool enable second image
	urbd mirror pool peer set rbd away direction RX-only
	catch_up
	assert_eq "$(far urbd ls second)" ''
	urbd mirror pool peer set rbd away direction tx-only
	catch_up
	assert_eq "$(far digest second/disk)" "$(digest disk)"
}

test_a_schedule_outlives_the_daemon_and_a_failover() {
	start_mirror
	far urbd mirror pool peer add rbd home --command "URBD_RUN_DIR=$URBD_RUN_DIR urbd"
	urbd mirror snapshot schedule add 1d 14:00-05:00
	urbd mirror snapshot schedule add --pool rbd '2 Hours'
	urbd mirror snapshot schedule add --image disk 1s
	assert_eq "$(urbd mirror snapshot schedule ls)" 'every 1d starting at 19:00:00'
	assert_match "$(urbd mirror snapshot schedule ls -R)" 'rbd +- +- +every 2h.*disk +every 1s'
	assert_match "$(urbd mirror snapshot schedule status)" 'rbd/disk'
	stop_daemon
	start_daemon
	put disk 3 0 4k
	wait_until far_has
	mirror demote disk --wait --no-progress
	far mirror promote disk
	far put disk 4 0 4k
	wait_until far_has
	urbd mirror snapshot schedule rm --image disk
	refused 'no such schedule' urbd mirror snapshot schedule rm --pool rbd 1h
}

test_a_store_from_another_machine_runs_no_command_unasked() {
	start_primary
	urbd mirror pool peer add rbd away --command "touch $scratch/ran #"
	stop_daemon
	echo 0123456789abcdef0123456789abcdef >machine-id
	# shellcheck disable=SC2016 # the inner shell expands it
	unshare --map-root-user --mount sh -c '
		mount -t tmpfs none /etc && cp machine-id /etc && exec urbdd --store "$0" --daemon' "$store"
	daemon_pid=$(<"$URBD_RUN_DIR/urbdd.pid")
	mirror enable disk
	refused 'set up on another machine' catch_up
	health_has MIRROR_FAILING
	[ ! -e ran ]
	urbd mirror pool peer set rbd away timeout ''
	refused 'hung up' catch_up
	[ -e ran ]
}

test_bad_settings_are_refused() {
	local uuid
	make_store 256M
	start_daemon
	urbd create disk --size 1M
	assert_eq "$(urbd mirror pool info)" 'Mode: disabled'
	refused 'mirror pool enable' mirror enable disk
	refused "mode 'pool' is not supported" urbd mirror pool enable rbd pool
	urbd mirror pool enable rbd image
	refused "mode 'journal' is not supported" mirror enable disk journal
	refused 'is not mirrored' mirror status disk
	mirror enable disk
	refused 'has no peer here' catch_up
	refused 'not an interval' urbd mirror snapshot schedule add 0m
	refused 'the direction is' urbd mirror pool peer add rbd b --command urbd --direction up
	refused 'a command, .* or a client' urbd mirror pool peer add rbd b --command ''
	uuid=$(urbd mirror pool peer add rbd b --command urbd)
	refused 'already has a peer' urbd mirror pool peer add rbd b --command urbd
	refused 'leads to this very store' catch_up
	assert_eq "$(urbd mirror pool info --format json | jq -c '.peers')" \
		'[{"uuid":"'"$uuid"'","site_name":"b","direction":"rx-tx"}]'
	assert_match "$(urbd mirror pool info --all)" 'Command: urbd'
	urbd mirror pool peer remove rbd "$uuid"
	assert_eq "$(urbd health)" HEALTH_OK
	refused 'is mirrored' urbd mirror pool disable rbd
	mirror disable disk
	urbd mirror pool disable rbd
}

run_tests "$@"
