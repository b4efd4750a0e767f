// SPDX-License-Identifier: GPL-2.0
/* What a peer's record allows. The command line asks too, with no catalog. */
#include <string.h>
#include <systemd/sd-id128.h>

#include "base/lazy.h"
#include "mirror/peer.h"

#define LIBSYSTEMD "libsystemd.so.0"
#define sd_id128_get_boot_app_specific \
	LAZY(LIBSYSTEMD, sd_id128_get_boot_app_specific)
#define sd_id128_get_machine_app_specific \
	LAZY(LIBSYSTEMD, sd_id128_get_machine_app_specific)
#define sd_id128_to_string LAZY(LIBSYSTEMD, sd_id128_to_string)

_Static_assert(MACHINE_NAME_SIZE == SD_ID128_STRING_MAX, "it is an id's text");

#define APPLICATION                                                           \
	SD_ID128_MAKE(6f, 1b, 52, c8, 0d, 93, 4a, 77, b1, 2e, 85, d4, 3c, e9, \
		      70, a6)

u32 peer_timeout(json_object *peer)
{
	return json_get_u64(peer, "timeout") ?: PEER_DEFAULT_TIMEOUT;
}

void peer_name_machine(char text[MACHINE_NAME_SIZE])
{
	sd_id128_t id = SD_ID128_NULL;

	if (sd_id128_get_machine_app_specific(APPLICATION, &id) < 0)
		sd_id128_get_boot_app_specific(APPLICATION, &id);
	sd_id128_to_string(id, text);
}

int peer_check_trusted(json_object *peer, struct error *error)
{
	char own[MACHINE_NAME_SIZE];

	peer_name_machine(own);
	if (!strcmp(json_get_string(peer, "machine") ?: "", own))
		return 0;
	return fail(
		error, -EPERM,
		"the peer was set up on another machine, or in another boot of one with no /etc/machine-id: read 'urbd mirror pool info --all', and confirm it with any 'urbd mirror pool peer set'");
}
