#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What `make install` adds to the programs, as far as it works without systemd
# as init. scripts/test-packages has the rest.
# shellcheck source=selftests/lib.sh
. "${0%/*}/../lib.sh"

system=$top/userspace/system

install_into() {
	make -s -C "$top" -o all B="$URBD_BUILD" install install-dkms "$@"
}

test_the_units_and_man_pages_install_without_a_warning() {
	local page
	install_into DESTDIR="$PWD/stage" PREFIX="$PWD/usr"
	mv "stage$PWD/usr" .
	refused '^$' grep -rIlE '@(bindir|libexecdir|VERSION|COMMANDS|OPTIONS|SETTINGS)@' usr
	assert_eq "$(systemd-analyze verify --man=no usr/lib/systemd/system/* 2>&1 | sed -n /urbd/p)" ''
	for page in man8/urbd.8 man8/urbdd.8 man5/urbdd.conf.5 man5/urbdmap.5; do
		assert_eq "$(groff -man -Tutf8 -ww -z "usr/share/man/$page" 2>&1)" ''
	done
}

test_installing_again_keeps_the_settings() {
	install_into DESTDIR="$PWD/a stage"
	assert_eq "$(urbdd --config 'a stage/etc/urbd/urbdd.conf' --list-stores)" ''
	echo mine | tee a\ stage/etc/urbd/*
	install_into DESTDIR="$PWD/a stage"
	assert_eq "$(cat a\ stage/etc/urbd/*)" $'mine\nmine'
}

test_the_man_pages_have_what_help_has() {
	local page
	for page in urbd.8 urbdd.8 urbdd.conf.5; do
		groff -man -Tascii -P-cbou -rLL=500n "$URBD_BUILD/man/$page"
	done | tr -s ' \n' ' ' >manual
	{ urbd --help && urbd help create && urbdd --help; } |
		sed -nE 's/^  .*  ([^ ].*)/\1/p' | tr -s ' ' >explanations
	(($(wc -l <explanations) > 50))
	while read -r line; do
		grep -qF -- "$line" manual || fail "no man page has: $line"
	done <explanations
}

# The kernel's headers bring the two that only the module needs.
test_the_packages_build_depends_on_every_library() {
	sed -n '/^build=(/,/)/p' "$top/scripts/install-packages" | grep -oE '[a-z0-9-]+-dev' |
		grep -vE 'libelf|libssl' | sort >scripts
	grep -oE '[a-z0-9-]+-dev' "$top/debian/control" | sort | diff scripts -
}

test_the_settings_name_the_store() {
	make_store
	printf 'Store = "%s"\r\n' "$store" >urbdd.conf
	assert_eq "$(urbdd --config urbdd.conf --list-stores)" "$store"
	urbdd --config urbdd.conf --daemon
	daemon_pid=$(<"$URBD_RUN_DIR/urbdd.pid")
	urbd df
	refused 'not an absolute path' urbdd --set store=relative
	refused "'store = PATH'" urbdd --config /dev/null
}

test_the_daemon_is_ordered_after_what_holds_its_stores() {
	mkdir bin out
	printf '#!/bin/sh\nexec "%s" --config "%s" "$@"\n' "$URBD_BUILD/urbdd" "$PWD/urbdd.conf" |
		install /dev/stdin bin/urbdd
	printf 'store = %s\n' '/my data/50%/store' /dev/mapper/a-b >urbdd.conf
	PATH=$PWD/bin:$PATH "$system/urbd-generator" out
	diff - out/urbdd.service.d/stores.conf <<-'END'
		[Unit]
		After=dev-mapper-a\x2db.device blockdev@dev-mapper-a\x2db.target
		After=my\x20data-50\x25.mount
		After=my\x20data.mount
		Wants=dev-mapper-a\x2db.device
	END
}

# As systemd does, this keeps the sockets that one daemon sends for the next.
test_a_client_that_comes_between_two_daemons_is_served() {
	make_store
	python3 - "$store" <<-'END'
		import os, socket, subprocess, sys

		manager = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
		manager.bind("notify")
		os.environ["NOTIFY_SOCKET"] = os.path.abspath("notify")
		kept = []

		def start():
		    moves = "".join(f" {3 + i}<&{fd}" for i, fd in enumerate(kept))
		    script = f'LISTEN_PID=$$ LISTEN_FDS={len(kept)} exec urbdd --store "$0"'
		    daemon = subprocess.Popen(["bash", "-c", script + moves, sys.argv[1]],
		                              pass_fds=kept)
		    text = b""
		    while text != b"READY=1":
		        text, fds, _, _ = socket.recv_fds(manager, 256, 1)
		        kept.extend(os.dup2(fd, 100 + len(kept)) for fd in fds)
		    return daemon

		daemon = start()
		count = len(kept)
		for end in subprocess.Popen.terminate, subprocess.Popen.kill:
		    end(daemon)
		    daemon.wait()
		    client = socket.socket(socket.AF_UNIX)
		    client.connect(os.environ["URBD_RUN_DIR"] + "/nbd.sock")
		    daemon = start()
		    assert client.recv(8, socket.MSG_WAITALL) == b"NBDMAGIC"
		    client.close()
		    subprocess.run(["urbd", "df"], check=True)
		assert len(kept) == count >= 2
		daemon.terminate()
		assert daemon.wait() == 0
	END
}

test_each_bad_line_of_a_map_file_is_named() {
	make_store
	start_daemon
	printf '%s\r\n' $'\xef\xbb\xbf# comment' '' 'my\x20disk # why' 'my disk' 'a\b' '-t nbd a' 'a --colour' >map
	refused 'map:3: .*my disk.*map:4: too many.*map:5: a backslash.*map:6: .*start with.*map:7: unrec' \
		urbd device map-all map
	iconv -t UTF-16 map >wide
	refused 'wide:1: not plain text' urbd device map-all wide
	tr -d '\n' <map >old
	refused 'old:1: lines must end in LF' urbd device map-all old
	refused 'cannot read none: No such' urbd device map-all none
	refused 'cannot read \.: Is a dir' urbd device map-all .
	urbd device map-all "$system/urbdmap"
}

test_local_and_ceph_lines_are_mapped_apart() {
	printf '%s\n' 'a --red' 'ceph:rbd/b --green' >map
	refused '^[^:]*: map:1: [^:]*red[^:]*(: [^:]*)?$' urbd device map-all --only local map
	refused '^[^:]*: map:2: [^:]*green[^:]*(: [^:]*)?$' urbd device map-all --only Ceph map
	refused 'map:1: .*map:2: ' urbd device map-all map
	refused 'local or ceph' urbd device map-all --only both map
}

run_tests "$@"
