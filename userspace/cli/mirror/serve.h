/* SPDX-License-Identifier: GPL-2.0 */
/* The far end of cli/mirror/wire.h. */
#ifndef CLI_MIRROR_SERVE_H
#define CLI_MIRROR_SERVE_H

#include "cli/mirror/site.h"

/*
 * Takes over the descriptors, and carries out the orders of one visit on a site
 * that @new_site makes. It does not trust the caller.
 */
int mirror_serve(int in, int out,
		 struct site *(*new_site)(const char *spec,
					  struct error *error),
		 struct error *error);

#endif
