#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Usage: packages.sh BOOT
#
# The steps of scripts/test-packages, in its guest. Each builds on the last.
# shellcheck source=selftests/docs-lib.sh
. "${0%/*}/docs-lib.sh"

stack=/dev/mapper/stack far=/dev/urbd/ceph:rbd/far

main_pid() {
	systemctl show --value -p MainPID urbdd
}

# A filesystem that was not unmounted, or frozen, has a journal to replay.
is_clean() {
	local features
	features=$(debugfs -R features "$1")
	[[ $features == *has_journal* && $features != *needs_recovery* ]] || fail "$1: $features"
}

nothing_has_failed() {
	assert_eq "$(systemctl --failed --no-legend)" ''
}

open_stack() {
	cryptsetup open --key-file key /dev/vg/lv stack
}

the_package_installs_and_waits_for_a_store() {
	dpkg -i "$top"/urbd_*.deb
	nothing_has_failed
	assert_eq "$(main_pid)" 0
	refused 'systemctl status urbdd' urbd ls
	systemctl is-active urbd-scrub.timer
}

the_manuals_commands_work() {
	commands_of "$top/docs/getting-started.md" systemd >commands
	for page in "${pages[@]}"; do
		[[ $page == */getting-started.md ]] || commands_of "$page" systemd
	done >>commands
	bash -eux -o pipefail commands
	mountpoint /srv/disk
	mountpoint /srv/secret
}

lsblk_blkid_fstrim_and_iostat_work() {
	local device serial uuid before
	device=$(realpath /dev/urbd/rbd/disk)
	serial=$(<"/sys/block/${device#/dev/}/urbd/image_uuid")
	uuid=$(blkid -o value -s UUID "$device")
	assert_eq "$(lsblk -nro SERIAL,FSTYPE,MOUNTPOINT "$device")" "$serial ext4 /srv/disk"
	assert_eq "$(realpath "/dev/disk/by-uuid/$uuid")" "$device"
	assert_match "$(iostat -d "$device")" "${device#/dev/} +[0-9.]*[1-9]"
	dd if=/dev/urandom of=/srv/disk/gone bs=1M count=8 conv=fsync
	before=$(used_by disk)
	rm /srv/disk/gone
	sync -f /srv/disk
	fstrim /srv/disk
	(($(used_by disk) < before - (7 << 20)))
}

used_by() {
	urbd du --exact --format json "$1" | grep -oP '"used_size":\K\d+' | tail -n 1
}

a_snapshot_freezes_a_filesystem_on_luks_on_lvm() {
	local copy
	urbd create stack --size 128M
	vgcreate vg "$(urbd map stack)"
	lvcreate -n lv -L 64M vg
	head -c 32 /dev/urandom >key
	cryptsetup luksFormat -q --type luks1 --pbkdf-force-iterations 1000 /dev/vg/lv key
	open_stack
	mkfs.ext4 -q "$stack"
	mount --mkdir "$stack" /mnt/stack
	echo unsynced >/mnt/stack/file
	urbd snap create stack@frozen
	urbd export --no-progress stack@frozen stack.raw
	copy=$(losetup --find --show --read-only --offset 1M stack.raw)
	cryptsetup open --readonly --key-file key "$copy" copy
	is_clean /dev/mapper/copy
	assert_eq "$(debugfs -R 'cat file' /dev/mapper/copy)" unsynced
	cryptsetup close copy
}

# It is on another filesystem than the first.
an_image_is_put_on_a_second_store() {
	urbd store create /var/second --size 512M
	urbd store add /var/second
	echo 'store = /var/second' >>/etc/urbd/urbdd.conf
	systemctl daemon-reload
	head -c 2M /dev/urandom >apart
	urbd pool stores rbd /var/second
	urbd import --no-progress apart apart
	urbd pool stores rbd --all
}

both_stores_are_back() {
	urbd store ls --format json >stores
	assert_eq "$(grep -oP '"data_bytes": *[1-9]' stores | wc -l)" 2
	urbd export --no-progress apart - | cmp - apart
}

the_second_store_is_removed() {
	urbd store rm --no-progress /var/second
	sed -i /second/d /etc/urbd/urbdd.conf
	rm /var/second
	urbd export --no-progress apart - | cmp - apart
}

a_lines_ceph_flags_are_its_own() {
	printf '%s\n' 'ceph:rbd/far --keyring missing' ceph:rbd/far >map
	refused 'map:1: .*missing' urbd device map-all map
	urbd unmap "$far"
}

a_ceph_image_is_mounted_by_hand() {
	echo ceph:rbd/far >>/etc/urbd/urbdmap
	urbd device map-all
	mkfs.ext4 -q "$far"
	mount --mkdir "$far" /srv/far
	echo unsynced >/srv/far/first
}

it_was_unmounted_before_the_network_went_and_is_mapped_again() {
	wait_until systemctl -q is-active urbdmap-ceph
	is_clean "$far"
	echo "$far /srv/far ext4 _netdev" >>/etc/fstab
	systemctl daemon-reload
	mount /srv/far
	assert_eq "$(</srv/far/first)" unsynced
}

fstab_mounts_the_ceph_image() {
	systemctl is-active srv-far.mount
	assert_eq "$(</srv/far/second)" unsynced
	umount /srv/far
	urbd unmap ceph:rbd/far
	sed -i /far/d /etc/urbd/urbdmap
}

# Nothing orders it after the daemon. It stops only after systemd has tried to
# unmount the filesystem that it keeps busy.
a_service_is_set_to_write_as_it_stops() {
	cat >last-words <<-'END'
		sleep 3
		echo last words >/mnt/stack/last
		qemu-io -f raw -c 'write -P 7 0 4k' 'nbd+unix:///vm?socket=/run/urbd/nbd.sock'
	END
	urbd create vm --size 1M
	systemd-run -p DefaultDependencies=no -p Conflicts=shutdown.target \
		-p 'Before=shutdown.target mnt-stack.mount' -p "ExecStop=sh $PWD/last-words" \
		env -C /mnt/stack sleep infinity
	echo unsynced | tee /srv/disk/first /srv/secret/first
}

fstab_and_crypttab_mount_the_images_before_other_services_start() {
	local mounted
	nothing_has_failed
	assert_eq "$(cat /srv/{disk,secret}/first)" $'unsynced\nunsynced'
	mounted=$(systemctl show --value -p ActiveEnterTimestampMonotonic srv-disk.mount)
	((mounted <= $(systemctl show --value -p ActiveEnterTimestampMonotonic basic.target)))
	assert_match "$(systemctl show -p After urbdd)" var-lib-urbd.mount
}

the_last_shutdown_was_clean() {
	journalctl -b >journal
	refused '^$' grep -E 'recovering journal|recovery complete' journal
}

the_daemon_outlasted_that_service_and_its_mount() {
	assert_match "$(journalctl -b -1 -u mnt-stack.mount)" 'target is busy'
	qemu-io -f raw -c 'read -P 7 0 4k' 'nbd+unix:///vm?socket=/run/urbd/nbd.sock'
	urbd map stack
	udevadm wait /dev/vg/lv
	open_stack
	is_clean "$stack"
	assert_eq "$(debugfs -R 'cat last' "$stack")" 'last words'
	cryptsetup close stack
	vgchange -an vg
	urbd unmap stack
}

write_and_verify() {
	local round=0
	while [ ! -e stop ]; do
		head -c 256K /dev/urandom >block
		dd if=block of=/srv/disk/load bs=64K oflag=direct conv=notrunc,fsync status=none
		dd if=/srv/disk/load bs=64K iflag=direct status=none | cmp - block
		echo $((++round)) >>rounds
	done
}

has_rounds() {
	kill -0 "$load" || fail "the load has failed"
	(($(wc -l <rounds) >= $1))
}

# under_load COMMAND...
under_load() {
	rm -f stop
	: >rounds
	write_and_verify &
	load=$!
	wait_until has_rounds 1
	"$@"
	wait_until has_rounds $(($(wc -l <rounds) + 2))
	touch stop
	wait "$load"
	assert_match "$(findmnt -no FS-OPTIONS /srv/disk)" ^rw
}

an_upgrade_restarts_the_daemon_under_load_and_keeps_its_sockets() {
	local pid sockets
	pid=$(main_pid) sockets=$(stat -c '%i %w' /run/urbd/*.sock)
	under_load dpkg -i "$top/next.deb"
	[ "$(main_pid)" != "$pid" ]
	assert_eq "$(readlink "/proc/$(main_pid)/exe")" /usr/bin/urbdd
	assert_eq "$(stat -c '%i %w' /run/urbd/*.sock)" "$sockets"
}

kill_and_ask() {
	local pid
	pid=$(main_pid)
	kill -KILL "$pid"
	wait_until process_gone "$pid"
	assert_match "$(urbd ls)" disk
}

a_killed_daemon_is_restarted_and_clients_wait_for_it() {
	under_load kill_and_ask
	assert_match "$(journalctl -b -u urbdd)" 'serving /dev/urbd[0-9] again'
}

# The postinst of a version with another protocol.
an_upgrade_leaves_the_old_daemon_if_the_module_would_refuse_the_new() {
	local pid
	pid=$(main_pid)
	sed 's/version)" = "[0-9]*"/version)" = "999"/' /var/lib/dpkg/info/urbd.postinst >postinst
	assert_match "$(sh postinst configure 0.0 2>&1)" 'Reboot to finish'
	assert_eq "$(main_pid)" "$pid"
}

the_daemon_has_the_privileges_that_it_needs() {
	local flags
	read -r _ _ _ _ _ _ _ _ flags _ <"/proc/$(main_pid)/stat"
	((flags & 0x80000)) || fail "it is no IO_FLUSHER"
	refused '^$' grep -E '^VmLck:\s+0 ' "/proc/$(main_pid)/status"
	assert_match "$(ls -l "/proc/$(main_pid)/fd")" io_uring
}

# import_from NAME SOURCE
import_from() {
	urbd migration prepare --import-only "$2" "$1"
	urbd export --no-progress "$1" - | cmp - /home/user/source
	urbd migration abort --no-progress "$1"
}

the_daemon_reads_a_users_private_file_and_the_network() {
	install -d -m 700 -o nobody /home/user
	head -c 1M /dev/urandom | install -m 600 -o nobody /dev/stdin /home/user/source
	import_from file /home/user/source
	qemu-nbd --fork --persistent --shared 8 -r -f raw -b ::1 /home/user/source
	import_from tcp 'nbd://[::1]'
}

at_peer() {
	URBD_RUN_DIR=/run/peer "$@"
}

an_image_is_mirrored_through_ssh_with_a_restricted_key() {
	urbd store create peer.store --size 256M
	at_peer urbdd --store peer.store --daemon
	mkdir -p .ssh
	ssh-keygen -q -t ed25519 -N '' -f .ssh/id_ed25519
	sed 's|^|restrict,command="URBD_RUN_DIR=/run/peer urbd mirror serve" |' \
		.ssh/id_ed25519.pub >.ssh/authorized_keys
	systemctl start ssh
	at_peer urbd mirror pool enable rbd image
	urbd mirror pool enable rbd image
	urbd mirror pool peer add rbd peer --command 'ssh -o StrictHostKeyChecking=accept-new ::1 urbd'
	urbd mirror image enable apart snapshot
	urbd mirror image sync apart
	at_peer urbd export --no-progress apart - | cmp - apart
}

the_scrub_runs() {
	systemctl start urbd-scrub
	journalctl --sync
	assert_match "$(journalctl -b -t urbd)" 'checked .* images'
}

the_daemon_is_stopped_by_hand_with_writes_waiting() {
	echo unsynced | tee /srv/{disk,far}/second
	systemctl stop urbdd
	systemd-run --wait true
	refused 'no daemon is listening' urbd ls
}

the_shutdown_started_a_daemon_for_those_writes() {
	assert_eq "$(</srv/disk/second)" unsynced
	assert_match "$(journalctl -b -1 -u urbd-shutdown)" 'serving /var/lib/urbd/store'
}

removal_is_refused_while_an_image_is_mounted() {
	refused 'mounted on /srv/disk' dpkg --remove urbd
	touch /srv/disk/third
	sync -f /srv/disk
}

images_are_mapped_when_a_late_store_comes() {
	umount /srv/disk /srv/secret
	systemctl stop systemd-cryptsetup@secret
	urbd unmap disk
	urbd unmap secret
	sed -i /secret/d /etc/urbd/urbdmap
	systemctl stop urbdmap urbdd
	mv /var/lib/urbd/{store,late}
	refused failed systemctl start urbdd
	mv /var/lib/urbd/{late,store}
	wait_until systemctl -q is-active urbdmap
	[ -b /dev/urbd/rbd/disk ]
}

purging_leaves_the_store_and_nothing_else() {
	dpkg --purge urbd urbd-dkms
	refused '^$' pgrep urbdd
	assert_eq "$(find /etc/systemd /etc/urbd /lib/modules -name '*urbd*' ! -type d)" ''
	nothing_has_failed
	dpkg-deb --extract "$top/next.deb" unpacked
	unpacked/usr/bin/urbdd --store /var/lib/urbd/store --daemon
	assert_match "$(unpacked/usr/bin/urbd ls)" disk
}

case $1 in
1) steps=(
	the_package_installs_and_waits_for_a_store
	the_manuals_commands_work
	lsblk_blkid_fstrim_and_iostat_work
	a_snapshot_freezes_a_filesystem_on_luks_on_lvm
	an_image_is_put_on_a_second_store
	a_lines_ceph_flags_are_its_own
	a_ceph_image_is_mounted_by_hand
	a_service_is_set_to_write_as_it_stops
) ;;
2) steps=(
	fstab_and_crypttab_mount_the_images_before_other_services_start
	the_last_shutdown_was_clean
	both_stores_are_back
	the_daemon_outlasted_that_service_and_its_mount
	it_was_unmounted_before_the_network_went_and_is_mapped_again
	an_upgrade_restarts_the_daemon_under_load_and_keeps_its_sockets
	a_killed_daemon_is_restarted_and_clients_wait_for_it
	an_upgrade_leaves_the_old_daemon_if_the_module_would_refuse_the_new
	the_daemon_has_the_privileges_that_it_needs
	the_daemon_reads_a_users_private_file_and_the_network
	an_image_is_mirrored_through_ssh_with_a_restricted_key
	the_scrub_runs
	the_daemon_is_stopped_by_hand_with_writes_waiting
) ;;
3) steps=(
	the_last_shutdown_was_clean
	the_shutdown_started_a_daemon_for_those_writes
	fstab_mounts_the_ceph_image
	the_second_store_is_removed
	removal_is_refused_while_an_image_is_mounted
	images_are_mapped_when_a_late_store_comes
	purging_leaves_the_store_and_nothing_else
) ;;
esac

run_step() {
	set -Eeuo pipefail
	trap 'echo "line $LINENO: status $?: $BASH_COMMAND" >&2' ERR
	"$1"
}

cd /root || exit
for step in "${steps[@]}"; do
	started=$SECONDS
	run_step "$step" >output 2>&1 </dev/null &
	pid=$!
	if outlives "$pid" 240; then
		kill "$pid"
		result=1
	fi
	if ((result)); then
		{ tail -n 30 output && journalctl -b -n 20; } | sed 's/^/# /'
		printf 'not '
	fi
	echo "ok $step # $((SECONDS - started)) s"
done
echo "done"
systemctl reboot
