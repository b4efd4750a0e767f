/* SPDX-License-Identifier: GPL-2.0 */
/* Parsing bytes from the front. */
#ifndef BASE_SLICE_H
#define BASE_SLICE_H

#include <string.h>

#include "base/base.h"

/* Moves the first @len bytes of @from to @to, if there are that many. */
static inline bool slice_take(struct slice *from, void *to, size_t len)
{
	if (from->len < len)
		return false;
	memcpy(to, from->data, len);
	from->data = (const u8 *)from->data + len;
	from->len -= len;
	return true;
}

#endif
