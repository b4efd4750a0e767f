#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Other people's NBD clients work, and the data that they move stays exact.
# shellcheck source=selftests/nbd-lib.sh
. "${0%/*}/../nbd-lib.sh"

layouts=(
	''
	'--object-size 4K'
	'--stripe-unit 64K --stripe-count 4'
	'--object-size 64K --stripe-unit 512 --stripe-count 3'
)

# on_each_layout SIZE FUNCTION: calls it with the URI of a new image.
on_each_layout() {
	local i
	make_store
	start_daemon
	for i in "${!layouts[@]}"; do
		echo "layout: ${layouts[i]}"
		# shellcheck disable=SC2086
		urbd create "image$i" --size "$1" ${layouts[i]}
		"$2" "$(nbd_uri "image$i")"
	done
}

# data_extents URI: as OFFSET+LENGTH.
data_extents() {
	nbdinfo --map --json "$1" |
		jq -r '[.[] | select(.type == 0) | "\(.offset)+\(.length)"] | join(" ")'
}

test_nbdinfo_lists_images_and_their_features() {
	serve_disk 10G
	urbd create 'naïve disk' --size 1M
	nbdinfo --list --json "$(nbd_uri '')" >list
	assert_eq "$(jq -c '[.exports[] | [."export-name", ."export-size"]]' list)" \
		'[["rbd/disk",10737418240],["rbd/naïve disk",1048576]]'
	jq -e '.protocol == "newstyle-fixed" and .structured and (.exports[0] |
		.can_flush and .can_fua and .can_trim and .can_zero and
		.can_fast_zero and .can_multi_conn and .can_df and
		(.is_read_only | not) and .contexts == ["base:allocation"] and
		.block_size_minimum == 1 and .block_size_preferred == 4096 and
		.block_size_maximum == 33554432)' list
}

test_a_wrong_export_name_is_refused_with_the_reason() {
	serve_disk 1M
	refused 'server reported: .*missing' qemu-img info "$(nbd_uri missing)"
	refused 'no default export' qemu-img info "$(nbd_uri '')"
	assert_eq "$(replies go=missing)" refused
}

copy_in_and_out() {
	qemu-img convert -n -f raw -O raw source "$1"
	nbdcopy "$1" - | cmp - source
	nbdcopy --connections 4 --threads 4 other "$1"
	qemu-img compare -f raw -F raw other "$1"
}

test_qemu_img_and_nbdcopy_copy_exactly_on_every_layout() {
	truncate -s 9M source other
	head -c 3000001 /dev/urandom |
		dd of=source bs=1M seek=777 oflag=seek_bytes conv=notrunc
	head -c 2M /dev/urandom | dd of=other bs=1M seek=2 conv=notrunc
	on_each_layout 9M copy_in_and_out
}

verify_with_fio() {
	fio --name verify --ioengine nbd --uri "$1" --rw randwrite \
		--bsrange 512-256k --iodepth 32 --size 5M --verify crc32c \
		--verify_fatal 1
}

test_fio_verifies_mixed_sizes_on_every_layout() {
	on_each_layout 5M verify_with_fio
}

test_the_longest_requests_work() {
	serve_disk 33M
	head -c 33M /dev/urandom >source
	nbdcopy --request-size $((32 << 20)) source "$disk"
	nbdcopy --request-size $((32 << 20)) "$disk" copy
	cmp source copy
}

change_odd_ranges() {
	local changes=('write -P 1 0 5M' 'write -P 2 4095 2' 'write -z 1 510'
		'write -z -u 8190 70001' 'write -f -P 3 4194000 1001'
		'write -z -n -u 1000001 2000003' 'write -z -f 4194303 2')
	rm -f model
	truncate -s 6M model
	qio model "${changes[@]/-n /}" 'write -z 3100007 300005'
	qio "$1" "${changes[@]}"
	assert_eq "$(replies "go=$(sed 's/.*\/\/\///; s/?.*//' <<<"$1")" \
		trim=3100007,300005 reply)" 0
	nbdcopy "$1" - | cmp - model
}

test_unaligned_writes_zeros_and_discards_change_exactly_their_range() {
	on_each_layout 6M change_odd_ranges
}

test_zero_and_discard_cross_2_gib_4_gib_and_2_tib() {
	local edge step far=$(((4 << 30) - 1))
	serve_disk 3T --stripe-unit 64K --stripe-count 4
	for edge in $((2 << 30)) $((4 << 30)) $((2 << 40)); do
		for step in zero trim; do
			local start=$((edge - (1 << 30) - 1))
			local end=$((start + far))
			qio "$disk" "write -P 7 $((start - 9)) 20" \
				"write -P 7 $((edge - 9)) 20" \
				"write -P 7 $((end - 9)) 20"
			assert_eq "$(replies go=disk "$step=$start,$far" reply)" 0
			qio "$disk" "read -P 7 $((start - 9)) 9" \
				"read -P 0 $start 11" \
				"read -P 0 $((edge - 9)) 20" \
				"read -P 0 $((end - 9)) 9" "read -P 7 $end 11"
		done
	done
}

map_known_data() {
	assert_eq "$(data_extents "$1")" ''
	qio "$1" 'write 0 192K' 'write 9M 768K' 'write 6G 192K' 'write -z -u 9M 192K'
	assert_eq "$(data_extents "$1")" '0+196608 9633792+589824 6442450944+196608'
	assert_eq "$(qemu-img map -f raw --output json "$1" |
		jq -c '[.[] | select(.data) | .start]')" '[0,9633792,6442450944]'
}

test_block_status_shows_the_data_on_every_layout() {
	on_each_layout 7G map_known_data
}

test_block_status_goes_on_past_one_reply() {
	serve_disk 20M
	fio --name comb --ioengine nbd --uri "$disk" --rw write:4k --bs 4k \
		--iodepth 16 --size 20M --io_size 10M
	assert_eq "$(nbdinfo --map "$disk" | wc -l)" 5120
}

test_fast_zero_of_a_vast_image_frees_its_space() {
	serve_disk 8G
	qio "$disk" 'write 0 5M' 'write 1G 1M' 'write -z -u -n 0 2047M'
	assert_eq "$(data_extents "$disk")" ''
}

test_completed_writes_survive_kill_9_flushed_or_not() {
	serve_disk 16M
	linger writer 1 go=disk write=0,2M data=2M,1 reply flush reply \
		write=1M,2M data=2M,2 reply zero=5000,5000 reply
	assert_eq "$(paste -sd ' ' writer.out)" '0 0 0 0'
	kill_daemon
	start_daemon
	qio "$disk" 'read -P 1 0 5000' 'read -P 0 5000 5000' \
		'read -P 1 10000 1038576' 'read -P 2 1M 2M' 'read -P 0 3M 1M'
}

test_a_full_store_gives_enospc_and_still_reads_and_discards() {
	make_store 256M
	start_daemon
	urbd create disk --size 1G
	refused 'No space left' qio "$(nbd_uri disk)" 'write -P 1 0 300M'
	qio "$(nbd_uri disk)" 'read -P 1 0 8M' 'discard 0 300M' 'write 0 8M'
}

test_64_busy_images_all_make_progress() {
	local i jobs=()
	serve_disk 4M
	for i in {1..64}; do
		urbd create "image$i" --size 4M
		jobs+=(--name "job$i" --uri "$(nbd_uri "image$i")"
			--bs "$((4 << i % 9))k")
	done
	fio --ioengine nbd --thread --rw randrw --iodepth 8 --size 4M \
		--time_based --runtime 2 --output-format json --output result \
		"${jobs[@]}"
	sed -n '/^{/,$p' result | jq -e '.jobs | length == 64 and all(.error == 0 and
		.read.total_ios + .write.total_ios > 8)'
}

test_nbd_group_opens_nbd_sock_and_nothing_else() {
	local as=(setpriv --reuid 60001 --regid 60001)
	((EUID == 0)) || fail "this test needs root, to act as another user"
	chmod 711 "$URBD_RUN_DIR/.." "$scratch"
	install -m 755 "$(command -v urbd)" urbd
	serve_disk 1M
	refused 'Permission denied' "${as[@]}" --groups 60002 nbdinfo "$disk"
	stop_daemon

	start_daemon --set nbd_group=60002
	"${as[@]}" --groups 60002 qemu-io -f raw -c 'write -P 5 0 4K' "$disk"
	qio "$disk" 'read -P 5 0 4K'
	refused 'Permission denied' "${as[@]}" --clear-groups nbdinfo "$disk"
	refused 'no permission' "${as[@]}" --groups 60002 ./urbd ls
	refused 'Permission denied' "${as[@]}" --groups 60002 ls "$URBD_RUN_DIR"
}

run_tests "$@"
