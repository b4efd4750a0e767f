# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Completion of urbd and urbdd, from what the programs say of themselves.

# Takes the quoting off a word without running anything in it.
# shellcheck disable=SC2162 # read is to take the backslashes off
_urbd_unquote() {
	case $1 in
	[\"\']*) REPLY=${1:1} && REPLY=${REPLY%"${1:0:1}"} ;;
	*) IFS= read REPLY <<<"$1" ;;
	esac
}

_urbd() {
	local cur words cword word plain=() found kept REPLY
	_get_comp_words_by_ref -n =:@ cur words cword
	for word in "${words[@]:1:cword-1}" "$cur"; do
		_urbd_unquote "$word"
		plain+=("$REPLY")
	done
	if ! found=$("$1" --complete "${plain[@]}" 2>/dev/null); then
		compopt -o default 2>/dev/null
		return
	fi
	# Readline replaces only $2, what follows the last of its separators.
	_urbd_unquote "${cur%"$2"}"
	kept=${#REPLY}
	while IFS= read -r word; do
		[ -n "$word" ] || continue
		[[ $word != */ ]] || compopt -o nospace 2>/dev/null
		word=${word:kept}
		case $cur in
		\'*) word=${word//\'/\'\\\'\'} ;;
		\"*) word=$(printf %s "$word" | sed 's/["$`\\]/\\&/g') ;;
		*) printf -v word %q "$word" ;;
		esac
		# Readline closes a quote, unless the word seems to end with one.
		[[ $cur != [\"\']* || $word != *"${cur:0:1}" ]] || word+=${cur:0:1}
		COMPREPLY+=("$word")
	done <<<"$found"
}

_urbdd() {
	local pattern='^  \(--[a-z-]*\).*' suffix=''
	case $3 in
	--store | --config) { compopt -o default 2>/dev/null; return; } ;;
	--set) pattern='^  \([a-z][a-z0-9_]*\) .*' suffix='=' ;;
	esac
	[ -z "$suffix" ] || compopt -o nospace 2>/dev/null
	mapfile -t COMPREPLY < <(compgen -S "$suffix" \
		-W "$("$1" --help | sed -n "s/$pattern/\\1/p")" -- "$2")
}

complete -F _urbd urbd
complete -F _urbdd urbdd
