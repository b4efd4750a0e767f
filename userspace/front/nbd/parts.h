/* SPDX-License-Identifier: GPL-2.0 */
/* Gathering messages for one send, when an earlier one took a part of them. */
#ifndef FRONT_NBD_PARTS_H
#define FRONT_NBD_PARTS_H

#include <sys/uio.h>

#include "base/base.h"

/* Adds what is left of @bytes after *@skip. Gives the next free part. */
static inline struct iovec *add_part(struct iovec *part, struct slice bytes,
				     size_t *skip)
{
	const size_t skipped = MIN(*skip, bytes.len);

	*skip -= skipped;
	if (skipped == bytes.len)
		return part;
	*part = (struct iovec){ (u8 *)bytes.data + skipped,
				bytes.len - skipped };
	return part + 1;
}

#endif
