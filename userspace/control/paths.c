// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/text.h"
#include "control/paths.h"

char *run_dir_path(void)
{
	const char *chosen = getenv("URBD_RUN_DIR");
	const char *runtime = getenv("XDG_RUNTIME_DIR");

	if (chosen && *chosen)
		return xstrdup(chosen);
	if (geteuid() && runtime && *runtime)
		return format_text("%s/urbd", runtime);
	return xstrdup("/run/urbd");
}

int socket_address(const char *run_dir, const char *name,
		   struct sockaddr_un *address, struct error *error)
{
	const int room = sizeof(address->sun_path);

	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	if (snprintf(address->sun_path, room, "%s/%s", run_dir, name) < room)
		return 0;
	return fail(
		error, -ENAMETOOLONG,
		"%s/%s is too long for a socket (at most %d bytes): set URBD_RUN_DIR to a shorter path",
		run_dir, name, room - 1);
}
