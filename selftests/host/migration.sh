#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Migrations within the catalog, and imports from files and NBD servers.
# shellcheck source=selftests/migration-lib.sh
. "${0%/*}/../migration-lib.sh"

# An image "disk" that holds the file "model".
serve_model() {
	serve
	make_source model 8
	urbd import --no-progress model disk
}

import_only() {
	urbd migration prepare --import-only "$@"
}

# reads_fail SPEC OFFSET
reads_fail() {
	refused 'Input/output error' image_io "$1" "read $2 4k"
}

test_an_image_in_use_moves_to_another_pool_and_layout_with_its_family() {
	serve_model
	urbd pool init vms
	urbd snap create disk@old
	cp model old
	urbd clone disk@old child
	start_load disk

	urbd migration prepare disk vms/new --object-size 64K --stripe-unit 4K --stripe-count 3
	load_advances
	assert_eq "$(urbd ls)" child
	assert_eq "$(field '[.order, .stripe_count, .features[-1]]' info vms/new)" '[16,3,"migrating"]'
	migration execute vms/new
	load_advances
	migration commit vms/new
	stop_load

	kill_daemon
	start_daemon
	state_is vms/new null
	holds vms/new model
	holds vms/new@old old
	holds child old
	assert_eq "$(urbd children vms/new@old)" rbd/child
	urbd export --no-progress vms/new - | cmp - model
}

test_abort_brings_back_the_name_and_layout_with_every_write() {
	serve_model
	urbd migration prepare disk other --object-size 8K --image-shared
	start_load other
	migration execute disk
	urbd create disk --size 1
	exits 17 'old name back' migration abort other
	urbd rm --no-progress disk
	migration abort other
	stop_load
	assert_eq "$(field '[.order, .features[1]]' info disk)" '[22,"exclusive-lock"]'
	state_is disk null
	holds disk model
}

test_abort_takes_no_other_pool_for_a_data_pool_that_has_gone() {
	serve
	urbd pool init fast
	urbd create disk --size 1 --data-pool fast
	urbd migration prepare disk new
	urbd pool rm fast
	urbd pool init unrelated
	migration abort new
	assert_eq "$(field .data_pool info disk)" null
}

test_a_name_that_two_migrations_share_chooses_neither() {
	local name
	serve
	for name in one two; do
		urbd create disk --size 1
		urbd migration prepare disk "$name"
	done
	exits 22 "both 'rbd/one' and 'rbd/two'" migration abort disk
	migration abort two
	assert_eq "$(urbd ls | paste -sd ' ')" 'disk one'
}

test_execute_flattens_if_prepare_asked_for_it() {
	serve_model
	urbd snap create disk@base
	urbd clone disk@base child
	urbd migration prepare child --flatten
	assert_eq "$(field .parent.image info child)" disk
	migration execute child
	migration commit child
	assert_eq "$(field .parent info child)" null
	holds child model
}

test_status_shows_a_migration_as_rbd_does() {
	local id
	serve_model
	id=$(field .id info disk)
	urbd migration prepare disk --dest new
	assert_eq "$(urbd status new)" "Watchers: none
Migration:
	source: rbd/disk ($id)
	destination: rbd/new ($id)
	state: prepared"
	assert_eq "$(field '.migration | keys_unsorted | join(" ")' status new)" \
		"source_pool_name source_pool_namespace source_image_name source_image_id $(
		)dest_pool_name dest_pool_namespace dest_image_name dest_image_id state state_description"
	assert_match "$(urbd migration execute new 2>&1)" 'Image migration: 100% complete...done.$'
	state_is new executed
}

test_steps_out_of_order_and_changes_meanwhile_are_refused() {
	local step
	serve_model
	urbd create taken --size 1
	for step in execute commit abort; do
		exits 22 'not being migrated' migration "$step" disk
		exits 2 'does not exist' migration "$step" none
	done
	exits 2 'does not exist' urbd migration prepare none new
	exits 2 "pool 'none'" urbd migration prepare disk none/new
	exits 17 'already exists' urbd migration prepare disk taken
	exits 22 snapshot urbd migration prepare disk@snap new
	urbd migration prepare disk new
	exits 16 'being migrated' urbd migration prepare new newer
	exits 16 'being migrated' urbd rm new
	exits 22 "execute' comes next" migration commit new
	migration execute new
	exits 22 "commit' comes next" migration execute new
	holds new model
}

test_an_import_is_usable_at_once_and_never_writes_its_source() {
	serve
	make_source source 16
	head -c 1536 /dev/urandom >>source
	cp source model
	sha256sum source >source.sum
	import_only source disk --object-size 16K --stripe-unit 4K --stripe-count 3
	holds disk model
	both_io disk model 'write -P 7 1048000 1000' 'write -z 9000000 3500000'
	holds disk model
	kill_daemon
	start_daemon
	holds disk model
	exits 16 'still elsewhere' urbd snap create disk@early
	exits 16 'still elsewhere' urbd diff disk
	exits 16 'being migrated' urbd resize disk --size 1G

	start_load disk
	migration execute disk
	stop_load
	sha256sum --check source.sum
	rm source
	urbd snap create disk@late
	migration commit disk
	holds disk model
	stop_daemon
	urbd store check "$store"
}

test_an_import_takes_no_space_for_holes() {
	serve
	truncate --size 2T source
	qemu-io -f raw -c 'write -P 3 1T 4k' source
	import_only source disk
	migration execute disk
	image_io disk 'read -P 3 1T 4k' 'read -P 0 1025G 1M'
	assert_eq "$(field 'map(.length) | add' diff disk)" 4096
}

test_exporting_an_import_fills_it_first() {
	serve
	make_source source 8
	import_only source disk
	urbd export --no-progress disk - | cmp - source
	migration execute disk
	migration commit disk
}

test_qcow2_comes_through_qemu_nbd_and_is_not_taken_for_raw() {
	serve
	make_source model 8
	qemu-img convert -O qcow2 model source.qcow2
	exits 22 qemu-nbd import_only source.qcow2 disk
	qemu-nbd --read-only --socket "$PWD/q.sock" --pid-file q.pid --fork source.qcow2
	defer kill "$(<q.pid)"
	import_only 'nbd+unix:///?socket=q.sock' disk
	holds disk model
	migration execute disk
	migration commit disk
	holds disk model
}

test_source_specs_are_read_as_rbd_reads_them() {
	local spec='{"type": "raw", "stream": {"type": "file", "file_path": "source"}}'
	serve
	make_source source 4
	import_only --source-spec "$spec" one
	printf '\xef\xbb\xbf%s\r\n' "$spec" >spec.json
	import_only --source-spec-path spec.json two
	import_only --source-spec-path - --image three <spec.json
	holds three source
	assert_eq "$(field .migration.source_spec status two)" \
		"{\"stream\":{\"file_path\":\"$PWD/source\",\"type\":\"file\"},\"type\":\"raw\"}"

	exits 74 'not JSON' import_only --source-spec '{' bad
	exits 38 qemu-nbd import_only --source-spec '{"type": "qcow"}' bad
	exits 22 file_path import_only --source-spec "${spec/file_path/path}" bad
	exits 2 'No such file' import_only --source-spec "${spec/source/none}" bad
	exits 22 'needs --import-only' urbd migration prepare --source-spec "$spec" bad
	exits 27 'too long' import_only --source-spec-path source bad
	exits 17 'already exists' import_only source one
	mkfifo fifo
	exits 22 'neither a file' import_only fifo bad
	exits 2 'cannot connect' import_only 'nbd+unix:///?socket=none' bad
	assert_eq "$(urbd ls | paste -sd ' ')" 'one three two'
}

test_a_file_that_changed_or_went_gives_EIO_until_it_is_back() {
	serve
	make_source source 8
	cp -p source kept
	import_only source disk
	image_io disk 'write -P 1 0 4k'
	# Between the stretches that are sampled.
	qemu-io -f raw -c 'write -P 9 4164k 4k' source
	reads_fail disk 4164k
	assert_match "$(urbd status disk)" 'changed or replaced.*back as it was'
	refused 'Input/output error' image_io disk 'write 6M 4k'
	exits 5 'changed or replaced' migration execute disk
	state_is disk prepared

	rm source
	kill_daemon
	start_daemon
	reads_fail disk 6M
	image_io disk 'read -P 1 0 4k' 'write -P 1 0 8k'
	cp -p kept source
	qemu-io -f raw -c 'write -P 1 0 8k' kept
	migration execute disk
	holds disk kept
}

test_an_NBD_server_may_restart_but_not_serve_other_data() {
	serve
	make_source source 8
	make_source other 8
	serve_file source
	import_only "$uri" disk
	stop_server
	reads_fail disk 6M
	serve_file other
	reads_fail disk 6M
	assert_match "$(urbd status disk)" 'changed or replaced'
	stop_server
	serve_file source
	holds disk source
}

test_a_source_that_hangs_holds_up_only_its_own_image() {
	local reader
	serve_model
	serve_file model
	import_only "$uri" slow
	kill -STOP "$server"
	urbd task add migration execute slow
	image_io slow 'read 6M 4k' &
	reader=$!
	wait_until state_is slow executing
	both_io disk model 'write -P 0 2M 1M'
	urbd snap create disk@meanwhile
	holds disk model
	kill -CONT "$server"
	wait "$reader"
	wait_until no_tasks
	holds slow model
}

test_abort_of_an_import_that_was_written_to_needs_force() {
	serve
	make_source source 4
	import_only source disk
	holds disk source
	migration abort disk
	import_only source disk
	migration execute disk
	image_io disk 'write -P 1 0 512'
	kill_daemon
	start_daemon
	exits 16 'written to.*--force' migration abort disk
	image_io disk 'read -P 1 0 512'
	migration abort disk --force
	assert_eq "$(urbd ls)" ''
}

test_a_refused_abort_lets_the_execute_go_on() {
	local execute
	serve
	make_source source 8
	serve_file source
	import_only "$uri" disk
	image_io disk 'write -P 1 0 512'
	qemu-io -r -f raw -c 'sleep 600000' "$(nbd_uri disk)" &
	defer kill $!
	wait_until has_watcher disk
	kill -STOP "$server"
	migration execute disk &
	execute=$!
	wait_until state_is disk executing
	exits 16 'written to' migration abort disk
	exits 16 'in use' migration abort disk --force
	kill -CONT "$server"
	wait "$execute"
	state_is disk executed
}

# Each round writes, sets the fill going and kills the daemon a little later.
test_a_kill_at_any_point_of_an_import_loses_no_write() {
	local round
	serve
	make_source source 48
	cp source model
	serve_file source --filter=delay rdelay=3ms
	import_only "$uri" disk
	for ((round = 1; round <= $(by_length 6 60); round++)); do
		migration execute disk &
		both_io disk model "write -P $round $((RANDOM * 1400)) 70000"
		sleep "0.0$((RANDOM % 10))"
		kill_daemon
		wait $! || true
		start_daemon
	done
	state_is disk executed || migration execute disk
	migration commit disk
	holds disk model
}

if [ -n "${URBD_SOAK:-}" ]; then
	test_a_server_that_never_answers_holds_up_no_step_for_ever() {
		serve
		make_source source 8
		serve_file source
		import_only "$uri" disk
		kill -STOP "$server"
		urbd task add migration execute disk
		wait_until state_is disk executing
		exits 110 'has not answered' import_only "$uri" other
		migration abort disk
		assert_eq "$(urbd ls)" ''
	}
fi

run_tests "$@"
