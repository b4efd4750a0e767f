#compdef urbd urbdd
# SPDX-License-Identifier: GPL-2.0
# Completion of urbd and urbdd, from what the programs say of themselves.

local -a found
local output

if [[ $service == urbdd ]]; then
	found=(${(f)"$($words[1] --help)"})
	case $words[CURRENT-1] in
	--store | --config) _files ;;
	--set) compadd -S = -- ${${${(M)found:#  [a-z]*}#  }%% *} ;;
	*) compadd -- ${${${(M)found:#  --*}#  }%%[ ,]*} ;;
	esac
elif output=$($words[1] --complete "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null); then
	found=(${(f)output})
	compadd -S '' -- ${(M)found:#*/}
	compadd -- ${found:#*/}
else
	_files
fi
