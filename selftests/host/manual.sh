#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The manual: its commands work, and it leaves nothing out.
# shellcheck source=selftests/docs-lib.sh
. "${0%/*}/../docs-lib.sh"

add_page_tests

test_every_block_has_a_known_mark_and_is_valid_shell() {
	local page
	refused '^$' grep -P '^ *```(bash|shell|sh (?!(root|ceph|systemd|fresh|untested)$))' "${pages[@]}"
	for page in "${pages[@]}"; do
		commands_of "$page" plain root ceph systemd fresh untested | bash -n
	done
}

test_no_block_can_reach_the_real_ssh() {
	local page
	for page in "${pages[@]}"; do
		# These run without the stand-in.
		commands_of "$page" systemd fresh >bare
		refused '^$' grep -w ssh bare
		commands_of "$page" plain root ceph >confined
		refused '^$' grep -E '/ssh\b|\b(scp|sftp)\b' confined
	done
}

test_every_link_leads_to_a_page_and_a_heading() {
	local page link file
	for page in "${pages[@]}" "$top"/C*.md; do
		while read -r link; do
			file=${link%#*}
			file=${page%/*}/${file:-${page##*/}}
			[ -e "$file" ] || fail "$page: no $link"
			[[ $link != *#* ]] || sed -n 's/^#\+ //p' "$file" | tr -cd '[:alnum:]_ \n-' |
				tr 'A-Z ' 'a-z-' | grep -xF "${link#*#}" || fail "$page: no $link"
		done < <(grep -oP '\]\(\K(?!https?:)[^)]+' "$page")
	done
}

test_the_index_lists_every_page() {
	local page
	for page in "$top"/docs/[a-z]*.md; do
		grep -qF "(${page##*/})" "$top/docs/README.md" || fail "$page is not listed"
	done
}

# A page may name several at once, as in `feature enable, disable`.
test_every_command_is_in_the_manual() {
	local names name found missing=()
	urbd --manual | sed 's/\\f[BR]\|\\&//g; s/\\-/-/g' | awk '
		sub(/^\.SS urbd /, "") { sub(/ \\fI.*/, ""); printf "\n%s", $0 }
		sub(/^Also /, ", ") { sub(/\.$/, ""); printf "%s", $0 }' | grep . >listed
	(($(wc -l <listed) > 40))
	while IFS=, read -ra names; do
		found=
		for name in "${names[@]/# /}"; do
			[[ $name != *' '* ]] || name="${name% *} ([^\`]*[,|] ?)?${name##* }"
			[ -z "$name" ] || ! grep -qE "(\`|urbd )$name\b" "${pages[@]}" || found=yes
		done
		[ -n "$found" ] || missing+=("'${names[0]}'")
	done <listed
	assert_eq "${missing[*]}" ''
}

test_every_setting_is_in_the_manual() {
	local setting
	urbdd --help | sed -n 's/^  \([a-z][a-z0-9_]*\) .*/\1/p' | grep . >settings
	while read -r setting; do
		grep -qF "\`$setting\`" "${pages[@]}" || fail "no page has $setting"
	done <settings
}

run_tests "$@"
