/* SPDX-License-Identifier: GPL-2.0 */
/* Statistics of a store's whole life, which each checkpoint adds to. */
#ifndef STORE_LIFETIME_H
#define STORE_LIFETIME_H

#include "base/base.h"

enum {
	LIFETIME_BYTES_WRITTEN, /* of images' data */
	LIFETIME_PAGES_CHANGED, /* of the index */
	LIFETIME_FIGURES,
};

struct lifetime {
	u64 figures[LIFETIME_FIGURES];
};

#endif
