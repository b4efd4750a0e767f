/* SPDX-License-Identifier: GPL-2.0 */
/* The mark of a store: how each copy of its superblock starts, and where. */
#ifndef DEVICE_LABEL_H
#define DEVICE_LABEL_H

#include "base/base.h"

#define LABEL_MAGIC "urbd store\n\0\0\0\0"
#define LABEL_COPIES 2

static inline u64 label_offset(u32 copy)
{
	return copy * MiB;
}

#endif
