#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Metadata, options, limits and rates, beyond what differential.sh compares.
# shellcheck source=selftests/lib.sh
. "${0%/*}/../lib.sh"
# shellcheck source=selftests/store-lib.sh
. "${0%/*}/../store-lib.sh"

test_a_mistake_gets_the_nearest_command_flag_or_option() {
	exits 1 "'craete': did you mean 'create'" urbd craete disk -s 1
	exits 1 "'snap lst': did you mean 'snap l" urbd -p rbd snap lst disk
	exits 1 "'snpa create': did you mean 'snap create'" urbd snpa create a@s
	exits 1 "'snap bogus': 'urbd help snap' lists" urbd snap bogus
	exits 1 'did you mean --allow-shrink' urbd resize a --alow-shrink
	exits 22 'did you mean rbd_qos_iops_limit' urbd config pool set rbd rbd_qos_iop_limit 1
	exits 22 "no option 'rbd_cache'" urbd config image set a rbd_cache true
	exits 1 'would do nothing as a flag' urbd ls --rbd-qos-iops-limit 1
	exits 95 "'journal' is not supported" urbd journal info --image a
	exits 95 'use --keyring' urbd ls --key secret
}

test_a_line_for_a_cluster_deletes_nothing_here_unless_allowed() {
	local flag
	serve
	urbd create disk -s 1
	for flag in --id --user -n --name -c --conf --cluster -k --keyring -K -m --mon-host --mon_host; do
		exits 22 'is for a Ceph cluster' urbd "$flag" x rm disk
	done
	exits 22 'is for a Ceph cluster' urbd image-meta set disk ceph:k ceph:v --id=x
	exits 22 'is for a Ceph cluster' urbd rm rbd/disk --pool ceph:rbd --id=x
	assert_eq "$(urbd ls)" disk
	urbd config global set global urbd_ignore_ceph_flags true
	urbd rm disk --id x -c /nowhere --no-progress
	assert_eq "$(urbd ls)" ''
}

test_the_settings_that_scripts_pass_as_flags_are_heeded_or_refused() {
	serve
	urbd pool init vms
	urbd create disk -s 1
	urbd --rbd-default-pool vms namespace create --namespace one
	urbd --rbd-default-pool vms create disk -s 2 --rbd-default-format 2 --rbd_default_data_pool ''
	urbd cp disk copy --dest-namespace one --rbd_default_pool=vms --rbd-cache=false
	assert_eq "$(field .size info vms/one/copy)" 2097152
	assert_eq "$(urbd ls /one --rbd-default-pool vms --rbd-cache 0)" copy
	urbd rm disk --rbd-default-pool vms
	assert_eq "$(urbd ls vms)-$(urbd ls)" -disk
	exits 1 "rbd_cache is always 'false'" urbd ls --rbd-cache true
	exits 1 'use --data-pool' urbd create a -s 1 --rbd-default-data-pool vms
	exits 1 "always '2'" urbd create a -s 1 --rbd-default-format 1
	exits 1 'a local one' urbd rm disk --rbd-default-pool ceph:rbd
}

# parsed URBD_ARGUMENT...: the XML's elements that have text, a line for each.
parsed() {
	urbd "$@" --format xml | python3 -Ic 'if True:
		import sys, xml.etree.ElementTree as tree
		for element in tree.parse(sys.stdin.buffer).iter():
		    if (element.text or "").strip():
		        print(element.tag, element.text)'
}

test_xml_is_well_formed_whatever_users_have_written() {
	local command
	serve
	urbd create "<a>&\"'é" -s 1
	assert_eq "$(parsed ls)" "name <a>&\"'é"
	urbd create disk -s 1
	urbd image-meta set disk '1 <b>' $'x]]>\r\x01\xef\xbf\xbf'
	assert_eq "$(parsed image-meta ls disk)" $'_x31___x3c_b_x3e_ x]]>\r\\x01\\xef\\xbf\\xbf'
	for command in df health 'store ls' 'object-map dump disk' 'config pool ls rbd --pretty-format'; do
		# shellcheck disable=SC2086 # several words
		assert_match "$(parsed $command)" .
	done
}

test_metadata_is_text_within_stated_limits_and_outlives_the_daemon() {
	local value i
	serve
	urbd create disk -s 1
	value=$(printf '"%.0s' {1..30720})
	for i in {10..21}; do
		urbd image-meta set disk "key$i" "$value"
	done
	exits 27 'at most 30 KiB' urbd image-meta set disk key "$value!"
	exits 36 'at most 1 KiB' urbd image-meta set disk "${value::1025}" v
	urbd image-meta set disk lines $'one\n\e[2Jtwo'
	kill_daemon
	start_daemon
	assert_eq "$(field 'map(length)' image-meta ls disk)" "[$(printf '30720,%.0s' {1..12})11]"
	assert_eq "$(urbd image-meta get disk lines)" $'one\n\e[2Jtwo'
	assert_match "$(urbd image-meta ls disk | tail -n 1)" 'one\\x0a\\x1b\[2Jtwo'
	urbd rm disk --no-progress
	urbd create disk -s 1
	assert_eq "$(field . image-meta ls disk)" '{}'
}

test_an_import_keeps_options_that_mean_nothing_here_and_says_so() {
	serve
	urbd create disk -s 1
	urbd image-meta set disk Xonf_rbd_cache true
	urbd image-meta set disk Xonf_rbd_qos_iops_limit many
	urbd image-meta set disk binary aXb
	urbd export disk --export-format 2 - --no-progress |
		sed 's/Xonf/conf/g; s/aXb/a\x00b/' >stream
	urbd import stream copy --export-format 2 2>said
	grep "'conf_rbd_cache' is kept, but has no effect" said
	grep "'binary' is left out" said
	assert_eq "$(field keys image-meta ls copy)" '["conf_rbd_cache","conf_rbd_qos_iops_limit"]'
	assert_eq "$(field 'map(select(.source != "config"))' config image ls copy)" '[]'
}

test_a_list_names_the_level_of_each_value() {
	local set='map(select(.value == "7") | .name[8:] + " " + .source) | join(", ")'
	serve
	urbd create disk -s 1
	urbd config global set client rbd_qos_bps_burst 7
	urbd config pool set rbd rbd_qos_bps_limit 7
	urbd config pool set rbd rbd_qos_iops_limit 1
	urbd config image set disk rbd-qos-iops-limit 7
	assert_eq "$(field "$set" config image ls disk)" \
		'bps_burst config, bps_limit pool, iops_limit image'
	exits 22 'not for one pool' urbd config pool set rbd urbd_ignore_ceph_flags true
}

# Each request is cut into sixteen pieces.
start_reading() {
	fio --thread --name=load --ioengine=nbd --uri="$(nbd_uri "$1")" --rw=read \
		--bs=64k --iodepth=4 --time_based --runtime=600 >/dev/null 2>&1 &
	defer kill -KILL $!
}

# A loaded machine may misjudge one second, so this is waited for.
is_read() {
	rates=$(field "map(select(.read_ops > 0 and .read_ops <= 210 and .image == \"$1\"))[]" perf image iostat)
	[ -n "$rates" ]
}

test_iostat_shows_an_nbd_client_within_its_limit() {
	serve
	urbd pool init other
	urbd create disk -s 16 --object-size 4K
	urbd config pool set rbd rbd_qos_read_iops_limit 200
	start_reading disk
	wait_until is_read disk
	assert_eq "$(jq -c keys_unsorted <<<"$rates")" \
		'["pool","pool_namespace","image","write_ops","read_ops","write_bytes","read_bytes","write_latency","read_latency"]'
	jq -e '.write_ops == 0 and .read_latency > 0 and
		(.read_bytes / .read_ops / 65536 | . > 0.5 and . < 2)' <<<"$rates"
	assert_eq "$(field . perf image iostat other)" '[]'
	exits 2 'does not exist' urbd perf image iostat nopool
	exits 25 'needs a terminal' urbd perf image iotop

	mkfifo keys
	script -qec 'urbd perf image iotop; stty' /dev/null <keys >screen &
	exec 3>keys
	wait_until grep -Eq '[0-9]/s .* [mun]s rbd/disk' screen
	printf '>' >&3
	wait_until grep -q '>READS OPS' screen
	printf q >&3
	wait $!
	assert_eq "$(grep -c -e -icanon screen)" 0
	{ urbd perf image iostat rbd || true; } |
		grep -Em 1 '^disk +0/s +[0-9]+/s +0 B/s +[0-9.]+ .iB/s +0.00 ns +[0-9.]+ .s $'
}

has_watchers() {
	[ "$(field '.watchers | length' status "$1")" = "$2" ]
}

# Its requests would take days, and must not keep the buffers of others.
test_an_image_at_its_limit_holds_up_no_other_and_no_stop() {
	local i
	serve
	urbd create slow -s 64
	urbd create fast -s 64
	urbd config image set slow rbd_qos_bps_limit 1
	for i in {1..8}; do
		nbdcopy -C 1 --no-extents --request-size=1048576 "$(nbd_uri slow)" null: &
		defer kill -KILL $!
	done
	wait_until has_watchers slow 8
	image_io fast 'write -P 5 0 4M' 'read -P 5 0 4M'
	stop_daemon
}

run_tests "$@"
