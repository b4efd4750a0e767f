#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Work in the background: `urbd task`.
# shellcheck source=selftests/migration-lib.sh
. "${0%/*}/../migration-lib.sh"

# task_has JQ_CONDITION: of the first task.
task_has() {
	urbd task list | jq -e ".[0] | $1" >/dev/null
}

serve_clone() {
	serve
	make_source model "$1"
	urbd import --no-progress model base
	urbd snap create base@snap
	urbd clone base@snap vm
}

test_a_flatten_task_has_cephs_shape_and_survives_a_kill() {
	serve_clone 8
	assert_eq "$(urbd task add flatten vm | jq -c 'del(.id, .refs.image_id)')" \
		'{"sequence":1,"message":"Flattening image rbd/vm","refs":{"action":"flatten","pool_name":"rbd","pool_namespace":"","image_name":"vm"}}'
	kill_daemon
	start_daemon
	wait_until no_tasks
	assert_eq "$(field .parent info vm)" null
	holds vm model
}

# Either may come first; what must not happen is a clone that is half of each.
test_a_cancelled_flatten_leaves_a_whole_image() {
	local parent
	serve_clone 64
	urbd task cancel "$(urbd task add flatten vm | jq -r .id)" || no_tasks
	no_tasks
	parent=$(field .parent.image info vm)
	kill_daemon
	start_daemon
	holds vm model
	assert_eq "$(field .parent.image info vm)" "$parent"
	[ "$parent" = null ] || urbd flatten --no-progress vm
}

test_a_removal_is_retried_and_follows_its_image_not_its_name() {
	local id
	serve
	urbd create disk --size 8
	hold_open disk 'read 0 512'
	wait_until has_watcher disk
	id=$(urbd task add remove disk | jq -r .id)
	assert_eq "$(urbd task add remove disk | jq -r .id)" "$id"
	wait_until task_has '.retry_message | test("in use")?'
	assert_match "$(urbd task list "$id" --format plain)" "$id +Removing image rbd/disk"
	urbd rename disk renamed
	urbd create disk --size 8
	kill_daemon
	start_daemon
	wait_until no_tasks
	assert_eq "$(urbd ls)" disk
}

test_json_is_the_default_and_can_be_indented() {
	serve_clone 4
	assert_eq "$(urbd task list)" '[]'
	assert_match "$(urbd task add flatten vm --pretty-format)" $'\n    "sequence": 1,\n'
}

test_a_cancelled_removal_never_happens() {
	serve
	urbd create disk --size 8
	hold_open disk 'read 0 512'
	wait_until has_watcher disk
	urbd task cancel "$(urbd task add remove disk | jq -r .id)"
	kill_daemon
	start_daemon
	no_tasks
	assert_eq "$(urbd ls)" disk
}

test_a_task_empties_the_trash_of_one_image() {
	local id
	serve
	urbd create disk --size 8
	id=$(field .id info disk)
	exits 2 'not in the trash' urbd task add trash remove "$id"
	urbd trash mv disk
	assert_eq "$(urbd task add trash remove "rbd/$id" | jq -r .message)" \
		"Removing image rbd/$id from trash"
	wait_until no_tasks
	assert_eq "$(urbd trash ls)" ''
}

test_a_migration_task_shows_progress_and_can_be_cancelled_and_resumed() {
	local id first
	serve
	make_source model 32
	serve_file model
	urbd migration prepare --import-only "$uri" disk
	image_io disk 'write -z 8M 8M'
	kill -STOP "$server"
	id=$(urbd task add migration execute disk | jq -r .id)
	wait_until task_has '.in_progress and .progress > 0.2'
	# One waits for the source, and the other is refused because of it.
	urbd task cancel "$id" &
	first=$!
	urbd task cancel "$id" &
	wait -n "$first" $! || true
	kill -CONT "$server"
	wait_until no_tasks
	state_is disk prepared

	urbd task add migration execute disk
	stop_daemon
	start_daemon
	wait_until no_tasks
	urbd task add migration commit disk
	wait_until no_tasks
	state_is disk null
	holds disk model
}

test_a_task_aborts_a_migration() {
	serve
	urbd create disk --size 8
	urbd migration prepare disk new
	urbd task add migration abort new
	wait_until no_tasks
	assert_eq "$(urbd ls)" disk
}

test_what_cannot_succeed_is_refused_at_once() {
	serve_clone 4
	exits 2 'no parent' urbd task add flatten base
	exits 2 'does not exist' urbd task add remove none
	exits 16 'has snapshots' urbd task add remove base
	exits 22 'not being migrated' urbd task add migration execute vm
	exits 2 'no image with the id' urbd task add trash remove nonsense
	exits 2 'no task' urbd task cancel nonsense
	exits 2 'no task' urbd task list nonsense
	no_tasks
}

run_tests "$@"
