#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# efasim-pci and efasim-vm refuse bad options before any guest is fetched, and
# efasim-pci cleans up when it is stopped.
# shellcheck source=../lib.sh
. "$EFA_SOURCE/tests/lib.sh"

cd "$WORK"
export XDG_CACHE_HOME=$WORK/cache

# refused MESSAGE COMMAND...
refused() {
	local status=0

	timeout 20 "${@:2}" >refused.out 2>refused.err || status=$?
	((status == 125)) || fail "'${*:2}' ended with $status"
	assert_output refused.err "$1"
}

echo mine >taken
pci=(efasim-pci --fabric "$FABRIC")
refused 'no socket' "${pci[@]}"
refused "'one' is not an option" "${pci[@]}" one two
refused 'one efasim-pci for each' "${pci[@]}" --devices 2 socket
refused 'kernel names the card' "${pci[@]}" --name x socket
refused 'unplug and command' "${pci[@]}" --fault unplug=1s socket
refused 'unplug and command' "${pci[@]}" --fault command=3 socket
refused 'over 4 GiB' "${pci[@]}" --set max_llq_size=134217728 socket
refused '1 to 107 bytes' "${pci[@]}" "$(printf %0108d 0)"
refused 'in use' "${pci[@]}" taken
[[ $(<taken) == mine ]] || fail "a file in the socket's place was harmed"

vm=(efasim-vm --provider stock --fabric "$FABRIC")
refused 'no command' "${vm[@]}"
refused 'no command' "${vm[@]}" ibv_devices
refused 'needs a value' "${vm[@]}" --share -- true
refused 'not a folder' "${vm[@]}" --share=taken -- true
refused 'ours, stock or a path' "${vm[@]}" --provider theirs -- true
refused 'cannot write' "${vm[@]}" --kernel-log no/log -- true
refused '--model' "${vm[@]}" --model 0xefa9 -- true
[[ ! -e cache ]] || fail "a refused run fetched the guest"

"${pci[@]}" "a socket" >card.out &
host_pids[card]=$!
wait_until grep -q '^fe80::' card.out || fail "no GID was printed"
[[ $(stat -c %A "a socket") == srwx------ ]] || fail "others can connect"
kill "${host_pids[card]}"
wait_host card
[[ ! -e "a socket" ]] || fail "the socket was left behind"
