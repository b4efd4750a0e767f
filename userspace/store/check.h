/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Checking and mending the metadata of a store that is not open. Images' data
 * is for a scrub to verify. Blocks, and starts no threads.
 */
#ifndef STORE_CHECK_H
#define STORE_CHECK_H

#include "device/dev.h"

enum check_kind {
	/* Repair mends these, and loses nothing. */
	CHECK_SUPER_COPY, /* may also be what a crash left */
	CHECK_TABLE_COPY, /* likewise */
	CHECK_FREE_LIST,
	CHECK_ADDRESS, /* a block that is used twice, or cannot hold data */
	CHECK_OBJECT_MAP,
	CHECK_LIVE_DROPPED, /* a layer in use is marked to be reclaimed */
	/* Repair mends this if what it held can be derived. */
	CHECK_FILE,
	/* Mending these loses data, so each has its own option. */
	CHECK_LOG,
	CHECK_UNREACHABLE,
	/* Nothing mends these. */
	CHECK_CATALOG,
	CHECK_LOST,
	CHECK_KINDS,
};

struct check_options {
	/* Without this, nothing is written. It can be interrupted safely. */
	bool repair;
	/* With @repair: lose the writes from damage in the log onwards. */
	bool drop_log_tail;
	/* With @repair: free the data that is part of no image. */
	bool drop_unreachable;
	/* These may be NULL. Only the first few faults of a kind are told. */
	void (*fault)(void *arg, enum check_kind kind, const char *text);
	void (*progress)(void *arg, u32 percent);
	void *arg;
};

struct check_result {
	u64 found[CHECK_KINDS];
	u64 left[CHECK_KINDS]; /* as a second check found after the repair */
	u64 blocks; /* of data, in the saved index */
};

struct check_layer {
	u64 id;
	u32 order;
	const char *name; /* of its image */
	/* How many bytes at the start of @object may hold data. */
	u64 (*object_bytes)(const struct check_layer *layer, u64 object);
	const void *owner; /* the catalog's own */
};

/*
 * The catalog belongs to the layer above, which is asked to make sense of it.
 */
struct check_catalog {
	/* Gets each record once. -EOPNOTSUPP ends the check. */
	int (*record)(struct check_catalog *catalog, struct slice key,
		      struct slice value, struct error *error);
	/*
	 * Then, if all were sound, sets the next two. They stay the caller's.
	 */
	int (*finish)(struct check_catalog *catalog, struct error *error);
	/*
	 * Optional. Whether a layer that it does not list is yet to be dropped.
	 */
	bool (*is_leftover)(struct check_catalog *catalog, u64 layer);
	const u8 *store_uuid; /* set by the check */
	struct check_layer *layers; /* the check sorts them */
	size_t nr_layers;
};

/*
 * Gives 0 if no fault is left, and -EUCLEAN with advice if any is. Other errors
 * mean that the check or the repair could not be finished.
 */
int store_check(struct dev *dev, struct check_catalog *catalog,
		const struct check_options *options,
		struct check_result *result, struct error *error);

#endif
