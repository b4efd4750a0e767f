#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Metadata on other devices, and the commands that move, compact and export it.
# shellcheck source=selftests/lib.sh
. "${0%/*}/../lib.sh"
# shellcheck source=selftests/store-lib.sh
. "${0%/*}/../store-lib.sh"

# make_filled [CREATE_OPTION...]: a store that is not served, with one image.
make_filled() {
	urbd store create "$store" --size 256M "$@"
	start_daemon
	urbd create disk --size 1T
	image_io disk 'write -P 7 1M 64k'
	stop_daemon
}

assert_intact() {
	start_daemon
	image_io disk 'read -P 7 1M 64k'
	stop_daemon
	assert_eq "$(urbd store check "$store" --no-progress)" 'no faults'
}

migrate() {
	urbd store migrate "$store" --no-progress "$@"
}

# scatter COUNT: writes so many blocks, each in an index page of its own.
scatter() {
	fio --name=scatter --ioengine=nbd --uri="$(nbd_uri disk)" --rw=write:64M \
		--offset=1G --bs=4k --iodepth=32 --number_ios="$1" --output=/dev/null
}

test_the_daemon_finds_the_devices_and_recovers_from_them() {
	mkdir fast
	make_filled --db fast/db --wal wal --wal-size 32M
	assert_eq "$(stat -c %s wal)" $((32 << 20))
	cd /
	start_daemon
	image_io disk 'write -P 8 2M 4k'
	assert_eq "$(field '[.db, .wal | .used_bytes > 0, .spilled_bytes]' df)" \
		'[true,0,true,0]'
	kill_daemon
	start_daemon
	image_io disk 'read -P 8 2M 4k'
	assert_eq "$(field .lifetime_written_bytes df)" $((68 << 10))
	stop_daemon
	assert_intact
}

test_each_device_is_locked_and_labelled() {
	make_filled --db db --wal wal
	start_daemon
	refused 'db is in use by .*urbdd' urbd store create db --force
	refused 'wal is in use by .*urbdd' urbd store create other --size 256M --wal wal
	refused 'in use by .*urbdd' migrate --no-db
	stop_daemon
	refused 'db already holds a urbd store' urbd store create other --size 256M --db db
	[ ! -e other ]
	refused 'only the db device of a store' urbdd --store db
	refused "this store's wal device" migrate --db wal --force
	assert_intact
}

test_a_missing_or_wrong_device_is_refused_until_it_is_named() {
	make_filled --db db --wal wal
	urbd store create other --size 256M --db other.db
	mv db moved
	refused "db is missing; .*'urbd store migrate .* --db NEW_PATH'" urbdd --store "$store"
	refused 'db is missing' urbd store check "$store"
	cp other.db db
	refused 'db is another' urbdd --store "$store"
	cp wal db
	refused 'db is another' urbdd --store "$store"
	head -c 12M moved >db
	refused 'db has been cut short' urbdd --store "$store"
	migrate --db moved
	assert_intact
}

test_a_stale_device_is_refused() {
	local name
	make_filled --db db --wal wal
	for name in db wal store; do
		cp "$name" old
		start_daemon
		kill_daemon
		mv "$name" current
		mv old "$name"
		refused "/$name is stale.*put back the current one" urbd store check "$store"
		mv current "$name"
	done
	start_daemon
	cp wal old
	stop_daemon
	mv old wal
	refused 'wal is stale' urbdd --store "$store"
}

test_a_copied_directory_is_a_store_of_its_own() {
	make_filled --db db
	mkdir copy
	cp store db copy
	store=$scratch/copy/store assert_intact
	assert_intact
}

test_migrate_moves_out_over_and_back() {
	make_filled
	migrate --db db --wal wal
	assert_intact
	migrate --db larger --db-size 100M
	rm db
	assert_intact
	migrate --no-wal
	rm wal
	migrate --no-db --wal wal
	rm larger
	assert_intact
	migrate --no-wal
	rm wal
	assert_intact
}

test_a_killed_migrate_can_be_repeated() {
	local size pid
	make_filled
	for size in 20 21 22; do
		urbd store migrate "$store" --db "db$size" --db-size "$size" &
		pid=$!
		until cmp -sn 4 "db$size" "$store" || process_gone "$pid"; do :; done
		kill -KILL "$pid" || true
		wait "$pid" || true
		migrate --db "db$size"
		rm -f "db$((size - 1))"
		assert_intact
	done
}

test_a_full_device_spills_and_health_says_so() {
	make_filled --db db --db-size 10M
	start_daemon
	assert_eq "$(urbd health)" HEALTH_OK
	scatter 16000
	urbd store compact --no-progress
	scatter 16000
	urbd df
	assert_match "$(urbd health)" \
		'HEALTH_WARN.*METADATA_SPILLOVER: .* did not fit the db device'
	stop_daemon
	assert_intact
	migrate --db db --db-size 64M
	start_daemon
	urbd store compact --no-progress
	assert_eq "$(urbd health)" HEALTH_OK
}

test_bad_requests_are_refused_and_leave_no_file() {
	local create=(urbd store create "$store" --size 256M)
	refused 'too small.* at least 10 MiB' "${create[@]}" --db db --db-size 9M
	refused 'with --db alone' "${create[@]}" --db db --wal ./db
	refused "the store's main device" "${create[@]}" --db store
	refused 'needs --wal PATH' "${create[@]}" --wal-size 1G
	refused 'may have 179 bytes' "${create[@]}" --db "$(printf 'x%.0s' {1..200})"
	refused 'cannot create none/wal' "${create[@]}" --db db --wal none/wal
	assert_eq "$(ls)" ''
	make_filled --db db
	refused 'say where to' migrate
	refused 'not both' migrate --db new --no-db
	refused 'cannot shrink' migrate --db db --db-size 20M
	yes precious | head -c 16M >notes || true
	refused 'notes already holds data' migrate --wal notes
	migrate --wal notes --force
	assert_intact
}

test_check_repairs_a_label() {
	make_filled --db db
	printf x | dd of=db bs=1 seek=100 conv=notrunc status=none
	refused 'one copy of the superblock' urbd store check "$store"
	urbd store check "$store" --repair
	assert_eq "$(urbd store check "$store" --no-progress)" 'no faults'
}

# table_property DIRECTORY NAME: as sst_dump shows it, for each table.
table_property() {
	sst_dump --file="$1" --show_properties |
		awk -F ': ' -v name="  $2" '$1 == name { print $2 }'
}

test_rocksdb_tools_read_the_exported_files() {
	make_filled --db db --wal wal
	start_daemon
	image_io disk 'write -P 8 1M 4k'
	urbd df
	urbd create only-in-the-wal --size 1G
	kill_daemon
	cksum store db wal >sums
	urbd store export-db "$store" out --no-progress
	assert_eq "$(cksum store db wal)" "$(<sums)"
	assert_match "$(ldb --db=out list_column_families)" 'default, catalog, index, used'
	assert_eq "$(ldb --db=out checkconsistency)" OK
	assert_match "$(ldb --db=out --column_family=catalog scan --hex)" \
		"$(printf only-in-the-wal | od -An -tx1 | tr -d ' ' | tr a-f A-F)"
	assert_eq "$(ldb --db=out --column_family=index scan --hex | wc -l)" 2
	# A page of 16 entries, a comma, and an operand for its first.
	ldb --db=out --column_family=index scan --hex |
		grep -E ': 0x00FFFF0{12}.{416}2C01010{14}.{26}$'
	assert_eq "$(ldb --db=out --column_family=used scan --hex | wc -l)" 1
	assert_match "$(sst_dump --file=out --command=verify)" 'The file is ok'
	assert_eq "$(table_property out 'SST file compression algo' | sort -u)" LZ4
	assert_match "$(table_property out 'filter policy name')" bloomfilter
	refused 'out is not empty' urbd store export-db "$store" out
}

test_compact_drops_what_is_dead_and_applies_the_annex() {
	make_filled
	refused 'rocksdb_options_annex: wal_dir cannot be changed: a crash' \
		urbdd --store "$store" --set rocksdb_options_annex=wal_dir=/tmp
	start_daemon --set rocksdb_options_annex=compression=kZSTD,block_size=16K
	scatter 200
	urbd df
	image_io disk 'discard 1G 1G' 'discard 2G 1G' 'write -P 7 1M 64k'
	urbd store compact --no-progress
	stop_daemon
	urbd store export-db "$store" out --no-progress
	assert_eq "$(table_property out 'SST file compression algo' | sort -u)" ZSTD
	assert_eq "$(table_property out '# deletions' | sort -u)" 0
	assert_eq "$(table_property out 'column family name' | xargs -n1 | sort | xargs)" \
		'catalog default index used'
	assert_intact
}

run_tests "$@"
