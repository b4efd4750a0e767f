#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# PostgreSQL on /dev/urbdN, under pgbench, snapshots, clones and daemon kills.
# A guest does that work, and the host, being quicker, checks the databases.
# shellcheck source=selftests/lib-fs.sh
. "${0%/*}/../lib-fs.sh"

test_timeout=3000
PATH=/usr/lib/postgresql/15/bin:$PATH
export PGUSER=test PGDATABASE=postgres
rounds=4 clients=4
declare -A loads disks

# PostgreSQL refuses root. In such a namespace we are not, and own the same files.
unprivileged() {
	unshare --map-user=1000 --map-group=1000 "$@"
}

# The server NAME has its data in NAME/data, and its socket in NAME.run.
start_server() {
	mkdir "$1.run"
	defer stop_server "$PWD/$1" immediate
	unprivileged pg_ctl start -s -t "$test_timeout" -D "$1/data" -l "$1.log" \
		-o "-k $PWD/$1.run" || fail "$1 does not start: $(tail "$1.log")"
}

# stop_server NAME MODE
stop_server() {
	[ ! -e "$1/data/postmaster.pid" ] ||
		unprivileged pg_ctl stop -s -t "$test_timeout" -D "$1/data" -m "$2"
}

# sql NAME STATEMENT
sql() {
	psql -XAtq -F ' ' -h "$PWD/$1.run" -c "$2"
}

# With little memory and a short log, the server keeps reading, making
# checkpoints and reusing log files.
make_database() {
	mkdir seed
	unprivileged initdb --data-checksums --wal-segsize=1 --no-sync --no-locale \
		--auth=trust -U "$PGUSER" -D seed/data >/dev/null
	cat >>seed/data/postgresql.conf <<-END
		listen_addresses = ''
		shared_buffers = 4MB
		min_wal_size = 2MB
		max_wal_size = 8MB
		jit = off
	END
	start_server seed
	pgbench -h "$PWD/seed.run" --initialize --quiet --scale=2
	sql seed 'CREATE EXTENSION amcheck'
	stop_server seed fast
}

# mount_image NAME: a clone has its parent's UUID.
mount_image() {
	map_image "$1"
	disks[$1]=$device
	mkdir -p "$1"
	mount -t "$fs" -o "discard$([ "$fs" = ext4 ] || echo ,nouuid)" "$device" "$1"
	defer umount -q "$PWD/$1"
}

# open_clone SNAPSHOT NAME: its pid file names a server that is not its own.
open_clone() {
	urbd clone "$1" "$2"
	mount_image "$2"
	rm "$2/data/postmaster.pid"
}

bench_until_stopped() {
	until [ -e stop ]; do
		pgbench -h "$PWD/$1.run" --no-vacuum --protocol=prepared \
			--client="$clients" --time=10 >>"$1.bench"
	done
}

start_load() {
	start_server "$1"
	bench_until_stopped "$1" &
	loads[$1]=$!
}

# is_busy NAME WRITES: fails the test if the load has ended.
is_busy() {
	! process_gone "${loads[$1]}" || fail "pgbench saw an error on $1"
	has_written "${disks[$1]}" "$2" || { sleep 0.5 && false; }
}

let_loads_run() {
	local name
	for name in "${!loads[@]}"; do
		wait_until is_busy "$name" $(($(writes_done "${disks[$name]}") + 100 + RANDOM % 200))
	done
}

history='count(*), sum(hashtext(h::text)) FROM pgbench_history h'

# note_committed NAME POINT: keeps which transactions have committed by now.
note_committed() {
	sql "$1" "SELECT pg_current_snapshot(), $history" >"$2.committed"
}

transactions() {
	sql "$1" 'SELECT count(*) FROM pgbench_history'
}

# take_snapshot NAME POINT [OPTION]
take_snapshot() {
	note_committed "$1" "$2"
	urbd snap create --no-progress "$1@$2" "${@:3}"
	# Each client may have one on the disk that others do not yet see.
	echo $(($(transactions "$1") + clients)) >"$2.most"
	snapshots+=("$1@$2")
}

# The second kill leaves layers to merge, and a cold page cache.
kill_twice() {
	local name
	let_loads_run
	kill_daemon
	start_daemon
	for name in "${!loads[@]}"; do
		urbd snap create --no-progress --skip-quiesce "$name@passing"
	done
	let_loads_run
	for name in "${!loads[@]}"; do
		urbd snap rm --no-progress "$name@passing"
	done
	echo 1 >/proc/sys/vm/drop_caches
	kill_daemon
	start_daemon
	let_loads_run
}

# For the last round a clone has a server and a load too, and is flattened.
run_rounds() {
	local round
	for ((round = 1; round < rounds; round++)); do
		kill_twice
		take_snapshot main "instant$round" --skip-quiesce
	done
	open_clone "${snapshots[-1]}" fork
	start_load fork
	urbd task add flatten fork >/dev/null
	kill_twice
	take_snapshot main frozen
	take_snapshot fork forked --skip-quiesce
}

# hand_over NAME: adds its files to the archive for the host, and lets it go.
hand_over() {
	tar -c "$1/data" "$1".{committed,most} >&"$archive"
	umount "$1"
	check_fs "$fs" "${disks[$1]}" >fsck 2>&1 || fail "$1: $(<fsck)"
	urbd unmap "${disks[$1]}"
}

# Unmounting drops the page cache, so what is handed over is the image's.
end_load() {
	wait "${loads[$1]}"
	refused '' grep 'failed transactions: [^0]' "$1.bench"
	note_committed "$1" "$1"
	transactions "$1" >"$1.most"
	stop_server "$1" fast
	check_log "$1"
	umount "$1"
	urbd unmap "${disks[$1]}"
	mount_image "$1"
	hand_over "$1"
}

check_log() {
	refused '' grep -E 'WARNING|ERROR|PANIC' "$1.log"
}

# guest_run_databases ext4|xfs SEED
guest_run_databases() {
	local fs=$1 snapshots=() name archive
	exec {archive}>/dev/disk1
	store=/dev/disk0
	start_daemon
	urbd create main --size 1G
	map_image main
	make_fs "$fs" "$device"
	urbd unmap "$device"
	mount_image main
	cp -a "$2" main
	sync -f main
	start_load main
	run_rounds
	touch stop
	for name in "${!loads[@]}"; do
		end_load "$name"
	done
	for name in "${snapshots[@]}"; do
		open_clone "$name" "${name#*@}"
		hand_over "${name#*@}"
	done
	sync /dev/disk1
}

# It is whole, and has what had committed before it was taken and nothing later.
check_database() {
	local moment count sum found
	start_server "$1"
	read -r moment count sum <"$1.committed"
	found=$(transactions "$1")
	echo "$1 has $found transactions, of which $count were required"
	((count > 0 && found <= $(<"$1.most"))) || fail "$1 is not of its instant"
	assert_eq "$(sql "$1" "SELECT $history
		WHERE pg_visible_in_snapshot(xmin::text::xid8, '$moment')")" "$count $sum"
	assert_match "$(sql "$1" 'SELECT sum(delta) FROM pgbench_history
		UNION SELECT sum(abalance) FROM pgbench_accounts
		UNION SELECT sum(tbalance) FROM pgbench_tellers
		UNION SELECT sum(bbalance) FROM pgbench_branches')" '^-?[0-9]+$'
	pg_amcheck -h "$PWD/$1.run" --heapallindexed
	stop_server "$1" fast
	check_log "$1"
	pg_checksums --check -D "$1/data" >/dev/null
}

survives_on() {
	local name
	make_database
	make_store 2G
	truncate -s 2G archive
	in_guest --cpus 1 --disk "$store" --disk "$PWD/archive" -- \
		guest_run_databases "$1" "$PWD/seed/data"
	tar -x --ignore-zeros -f archive
	for name in main fork frozen forked $(seq -f instant%g $((rounds - 1))); do
		check_database "$name"
	done
	assert_eq "$(grep -l 'automatic recovery in progress' ./*.log | wc -l)" $((rounds + 1))
	urbd store check "$store"
	start_daemon
	urbd scrub --no-progress
}

test_pgbench_and_its_snapshots_are_whole_on_ext4() {
	survives_on ext4
}

test_pgbench_and_its_snapshots_are_whole_on_xfs() {
	survives_on xfs
}

run_tests "$@"
