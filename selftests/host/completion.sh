#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Completion, alone and typed into bash and zsh.
# shellcheck source=selftests/lib.sh
. "${0%/*}/../lib.sh"

# shellcheck disable=SC2016 # it must stay text
odd='odd $(touch ran) "name"'

serve_images() {
	make_store
	start_daemon
	urbd pool init fast
	urbd create fast/db --size 1M
	urbd create disk --size 1M
	urbd create "$odd" --size 1M
	urbd snap create disk@monday
}

# offers EXPECTED WORD...
offers() {
	assert_eq "$(urbd --complete "${@:2}" | sort -u | paste -sd ,)" "$1"
}

test_commands_and_flags_need_no_daemon() {
	offers snap sna
	offers rollback snap ro
	offers clear,set help snap limit ''
	offers --allow-shrink resize disk --al
	offers --format=json ls --format=j
	offers '' info ''
	offers '' nonsense ''
	refused '^$' urbd --complete import ''
	refused '^$' urbd --complete export --no-progress --pool rbd disk ''
}

test_names_come_from_the_daemon() {
	serve_images
	offers "disk,fast/,$odd,rbd/" info ''
	offers fast/db info fast/d
	offers db info -p fast ''
	offers rbd/disk@monday snap rm rbd/disk@
	offers monday diff disk --from-snap ''
	offers fast ls f
	offers fast/ clone disk@monday f
	offers '' info ceph:rbd/
	urbd namespace create fast/team
	urbd create fast/team/web --size 1M
	offers fast/team/ info fast/t
	offers fast/team/web info fast/team/
	urbd group create fast/team/shop
	offers fast/team/shop group snap ls fast/team/
	offers disk group image add fast/team/shop d
}

# type_into SHELL SETUP: types lines with tabs, and compares what they become.
type_into() {
	touch stream.diff
	cat >keys <<-END
		$2
		urbd() { if [ "\$1" = --complete ]; then command urbd "\$@"; else printf '<%s>' "\$@" >>got; fi; }
		urbdd() { if [ "\$1" = --help ]; then command urbdd "\$@"; else printf '<%s>' "\$@" >>got; fi; }
	END
	printf '%s\n' $'urbd sna\tro\tdisk@m\t' $'urbd info f\td\t--format=j\t' $'urbd rm o\t' \
		$'urbd rm odd\\ \t' $'urbd rm "o\t' $'urbd rm \'o\t' $'urbd import-diff str\t' \
		$'urbdd --dae\t--set memory_t\t1G' exit >>keys
	TERM=dumb HOME=$PWD python3 - "$1" <<-'END'
		import os, pty, sys

		pid, terminal = pty.fork()
		if not pid:
		    os.execvpe("sh", ["sh", "-c", sys.argv[1]], {**os.environ, "PS1": "ready> "})
		for line in open("keys", "rb"):
		    shown = b""
		    while not shown.endswith(b"ready> "):
		        shown += os.read(terminal, 1)
		    os.write(terminal, line)
		os.waitpid(pid, 0)
	END
	assert_eq "$(<got)" "<snap><rollback><disk@monday><info><fast/db><--format=json>$(
		printf '<rm><%s>' "$odd" "$odd" "$odd" "$odd"
	)<import-diff><stream.diff><--daemon><--set><memory_target=1G>"
	[ ! -e ran ]
}

test_bash_completes_and_quotes() {
	serve_images
	type_into 'PS1="ready> " bash --norc' \
		". /usr/share/bash-completion/bash_completion; . $top/userspace/system/completion.bash"
}

test_zsh_completes_and_quotes() {
	serve_images
	cp "$top/userspace/system/completion.zsh" _urbd
	# shellcheck disable=SC2016 # for zsh
	type_into 'PS1="ready> " zsh -f' 'fpath=($PWD $fpath); autoload compinit; compinit -uD'
}

run_tests "$@"
