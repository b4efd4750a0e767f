// SPDX-License-Identifier: GPL-2.0
/* Apart from the catalog, so that the command line need not link that. */
#include <string.h>

#include "base/text.h"
#include "image/replica.h"

bool mirror_owns_name(const char *id, const char *name)
{
	const size_t skip = strlen(MIRROR_PREFIX);

	return has_prefix(name, MIRROR_PREFIX) && has_prefix(name + skip, id) &&
	       name[skip + strlen(id)] == '.';
}
