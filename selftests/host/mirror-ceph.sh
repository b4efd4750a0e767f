#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Mirroring to a real Ceph cluster, with cephx on.
# shellcheck source=selftests/lib.sh
. "${0%/*}/../lib.sh"
# shellcheck source=selftests/ceph-lib.sh
. "${0%/*}/../ceph-lib.sh"
# shellcheck source=selftests/mirror-lib.sh
. "${0%/*}/../mirror-lib.sh"

ceph_auth=cephx
test_timeout=${URBD_TEST_TIMEOUT:-400}

# start_mirror NAME: the image $name, and its replica.
start_mirror() {
	name=$1
	start_primary
	urbd rename disk "$name"
	urbd mirror pool peer add rbd client.admin@ceph
	mirror enable "$name"
	catch_up "$name"
}

# ceph_digest [SNAPSHOT]
ceph_digest() {
	rbd export --no-progress "$name${1:+@$1}" - | cksum
}

assert_in_step() {
	assert_eq "$(ceph_digest)" "$(digest "$name")"
}

# If refused, `rbd bench` leaves its watch, which holds up snapshots for 30 s.
ceph_put() {
	/usr/bin/python3 - "$name" <<-'END'
		import os, rados, rbd, sys
		with rados.Rados(conffile=os.environ["CEPH_CONF"]) as cluster:
		    with rbd.Image(cluster.open_ioctx("rbd"), sys.argv[1]) as image:
		        image.write(os.urandom(8192), 0)
	END
}

# Takes away the feature non-primary, which rbd refuses to.
lift_guard() {
	/usr/bin/python3 - "$(rbd info "$name" --format json | jq -r .id)" <<-'END'
		import os, rados, struct, sys
		with rados.Rados(conffile=os.environ["CEPH_CONF"]) as cluster:
		    cluster.open_ioctx("rbd").execute("rbd_header." + sys.argv[1], "rbd",
		                                      "set_features", struct.pack("<QQ", 0, 1024))
	END
}

# Leaves what a kill does once librbd has rolled back the object map alone.
half_roll_back() {
	local id snap
	id=$(rbd info "$name" --format json | jq -r .id)
	snap=$(rbd snap ls "$name" --format json | jq '.[-1].id')
	rados -p rbd get "$(printf 'rbd_object_map.%s.%016x' "$id" "$snap")" map
	rados -p rbd put "rbd_object_map.$id" map
	rados -p rbd getxattr "rbd_header.$id" urbd.mirror | jq -cj '.rolling_back = true' >mark
	rados -p rbd setxattr "rbd_header.$id" urbd.mirror <mark
}

differs_from() {
	[ -n "$(rbd diff --from-snap "$1" "$name")" ]
}

# tear BYTE FIRST_MIB
# Once it returns, Ceph has some of the next snapshot, and $whole is its last.
tear() {
	local at commands=()
	whole=$(status_of "$name" '.snapshots[-1].name')
	for ((at = 0; at < 240; at++)); do
		commands+=(-c "write -q -P $1 $(($2 * 1024 + at * 64))k 4k")
	done
	qemu-io -f raw "${commands[@]}" "$(nbd_uri "$name")"
	urbd config image set "$name" rbd_qos_read_iops_limit 2
	mirror snapshot "$name"
	wait_until differs_from "$whole"
}

test_failover_failback_and_a_split_brain() {
	local before ours theirs
	start_mirror roles
	assert_in_step
	refused ReadOnlyImage ceph_put
	before=$(moved "$name")
	put "$name" 3 5M 8k
	qemu-io -f raw -c 'write -q -z 1M 1M' "$(nbd_uri "$name")"
	urbd resize --no-progress "$name" --size 36M
	urbd image-meta set "$name" owner me
	refused 'primary at another site' mirror promote "ceph:rbd/$name"
	mirror demote "$name" --wait --no-progress
	assert_in_step
	assert_eq $(($(moved "$name") - before)) 8192
	assert_eq "$(rbd image-meta get "$name" owner)" me

	mirror promote "ceph:rbd/$name"
	ceph_put
	mirror demote "ceph:rbd/$name"
	refused ReadOnlyImage ceph_put
	mirror promote "$name"
	assert_in_step
	assert_eq $(($(moved "$name") - before)) 16384
	catch_up "$name"

	# Whoever has the keys can get past the guard.
	lift_guard
	ceph_put
	put "$name" 4 9M 4k
	ours=$(digest "$name") theirs=$(ceph_digest)
	refused 'split-brain: the image at the peer' cycle "$name"
	assert_eq "$(ceph_digest)" "$theirs"
	mirror resync "ceph:rbd/$name"
	catch_up "$name"
	assert_eq "$(ceph_digest)" "$ours"
	catch_up "$name"
	assert_eq "$(status_of "ceph:rbd/$name" '[.state, (.snapshots | length)] | join(" ")')" \
		'up+replaying 1'
}

test_a_transfer_that_is_cut_short_loses_nothing() {
	local old
	start_mirror cut
	old=$(digest "$name")
	urbd snap create --no-progress "$name@old"
	tear 5 0
	kill_daemon
	assert_eq "$(ceph_digest "$whole")" "$old"
	[ "$(ceph_digest)" != "$old" ]
	refused ReadOnlyImage ceph_put

	# The cluster is silent now, and what was written is no longer wanted.
	freeze_ceph
	start_daemon
	urbd config image rm "$name" rbd_qos_read_iops_limit
	urbd snap rollback --no-progress "$name@old"
	put "$name" 6 31M 4k
	urbd mirror pool peer set rbd ceph timeout 1
	refused 'has not answered for 1 seconds' cycle "$name"
	health_has MIRROR_FAILING
	thaw_ceph
	urbd mirror pool peer set rbd ceph timeout ''
	catch_up "$name"
	assert_in_step

	old=$(digest "$name")
	# This starts in an object that the last snapshot lacks.
	tear 7 16
	refused "is a mirror's replica" urbd export "ceph:rbd/$name" torn
	refused "is a mirror's replica" urbd migration prepare "ceph:rbd/$name" torn
	assert_eq "$(digest "ceph:rbd/$name@$whole")" "$old"
	if [ -n "${URBD_SOAK:-}" ]; then
		kill_ceph
		resume_ceph
	fi
	mirror promote --force "ceph:rbd/$name"
	urbd config image rm "$name" rbd_qos_read_iops_limit
	wait_until health_has MIRROR_SPLIT_BRAIN
	assert_eq "$(ceph_digest)" "$old"
	assert_eq "$(digest "ceph:rbd/$name")" "$old"
	mirror disable "ceph:rbd/$name"
	assert_eq "$(rbd snap ls "$name")" ''
}

test_a_rollback_that_is_cut_short_leaves_nothing_torn() {
	local old
	start_mirror twice
	old=$(digest "$name")
	tear 5 8
	kill_daemon
	half_roll_back
	mirror promote --force "ceph:rbd/$name"
	assert_eq "$(ceph_digest)" "$old"
}

test_an_image_leaves_ceph_and_its_key_stays_in_its_file() {
	local key name=leaver
	key=$(ceph-authtool --print-key --name client.admin "$ceph_dir/keyring")
	echo "$key" >key
	ceph-authtool --gen-print-key >wrong
	rbd create "$name" --size 8M
	ceph_put
	make_store 256M
	start_daemon
	{
		urbd mirror pool enable rbd image
		refused 'must be the path of a file: [A-Za-z ]*$' \
			urbd mirror pool peer add rbd ceph --remote-key-file "$key"
		urbd mirror pool peer add rbd ceph --remote-key-file wrong
		mirror enable "ceph:rbd/$name"
		refused 'Ceph denies this user' catch_up "$name"
		urbd mirror pool peer set rbd ceph key-file key
		catch_up "$name"
		urbd mirror pool info --all
		urbd mirror pool status --verbose
		urbd metrics
	} 2>&1 | tee shown
	assert_in_step
	stop_daemon
	refused '^$' grep -lF -e "$key" -e "$(<wrong)" shown "$daemon_log" "$store"
}

run_tests_with_ceph "$@"
