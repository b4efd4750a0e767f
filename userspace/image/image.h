/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Open images, as front ends use them. Only the I/O thread may call, and
 * callbacks never run from within the call that was given them.
 */
#ifndef IMAGE_IMAGE_H
#define IMAGE_IMAGE_H

#include <sys/types.h>
#include <urbd/stripe.h>

#include "base/report.h"
#include "store/io.h"

struct catalog;
struct image;
struct face;
struct opener;

/* The longest pool, namespace, image or snapshot name, in bytes. */
#define NAME_MAX_BYTES 255

/* An image or a snapshot. The catalog owns it; it is valid while it is open. */
struct image_info {
	u8 store_uuid[16];
	u8 uuid[16]; /* a snapshot has its own, with the image's first half */
	const char *pool;
	const char *namespace; /* "" for none */
	const char *name;
	const char *snap; /* "" for the image itself */
	u64 size;
	struct urbd_layout layout;
	/* How the layers hold it, which for a clone is as its parent's do. */
	struct urbd_layout storage;
	u64 placement; /* of its layers: see array/array.h */
	u64 features; /* rbd's bits */
	u64 created; /* seconds since 1970 */
	/* Of the image itself. It is in the trash unless @trashed is 0. */
	u64 accessed, modified, trashed, expires;
	u64 overlap; /* how much of its parent, if it has one, still shows */
	u64 snap_limit; /* of the image itself */
	u64 snap_id; /* from 1; 0 for the image itself */
	/* Never the same again once a rollback or a stage replaces a head. */
	u64 lineage;
	u64 group,
		group_snap; /* their ids, if it is part of a group snapshot */
	bool thick; /* only ever an image itself */
	bool protected;
	bool removed; /* a snapshot that lives on for its clones */
};

enum opener_kind {
	OPENER_DEVICE, /* a mapping through the module */
	OPENER_NBD,
	OPENER_DAEMON, /* the daemon's own work, such as a scrub */
};

struct opener_ops {
	/*
	 * Optional. The image's size may have changed. Call @done, now or
	 * later, once users see the new size.
	 */
	void (*resized)(struct opener *opener, void (*done)(void *arg),
			void *arg);
	/*
	 * Optional. Whether the client has gone, so that this opener will close
	 * once its requests are finished. Others then wait and are not refused.
	 */
	bool (*leaving)(struct opener *opener);
};

/* One user of an image. The front end owns it and fills the first part. */
struct opener {
	const struct opener_ops *ops;
	enum opener_kind kind;
	bool read_only;
	/* Openers with the same @client, if not 0, count as one writer. */
	u64 client;
	pid_t pid; /* to show; 0 if there is none */
	char name[32]; /* to show, such as "/dev/urbd0" */
	/*
	 * Of its requests. Opening sets it to the image's, which a migration
	 * may change later. While nothing is in flight it may be set to any.
	 */
	struct urbd_layout layout;
	bool any_layout; /* the daemon's, and need not delay such a change */

	/* Private to the image. */
	struct image *image;
	struct face *face;
	struct list link;
	bool asks_ahead;
};

/* The store's 16 bytes, which the catalog owns. */
const u8 *catalog_store_uuid(const struct catalog *catalog);

/*
 * @spec is [pool/[namespace/]]image[@snap]. A snapshot sets opener->read_only.
 */
int image_open(struct catalog *catalog, const char *spec, struct opener *opener,
	       struct error *error);
/* Gives -EXDEV if @store_uuid is not this store's. */
int image_open_uuid(struct catalog *catalog, const u8 store_uuid[16],
		    const u8 uuid[16], struct opener *opener,
		    struct error *error);
/* Nothing of this opener's may be in flight. May be called from done(). */
void image_close(struct opener *opener);

const struct image_info *image_info(const struct opener *opener);
/* Whether its requests may have to wait for another machine. */
bool image_is_remote(const struct opener *opener);

/*
 * With the exclusive-lock feature an image has one writer: the client that
 * locked or wrote first, until its last opener closes. This takes the lock
 * ahead of any write, and ends with 0 or -EBUSY. A read-only opener gets 0 and
 * no lock. @error must last, and the opener stay open, until @done.
 */
void image_lock(struct opener *opener, struct error *error,
		void (*done)(void *arg, int err), void *arg);

/*
 * For a front end whose clients share buffers: a write that waited with one
 * could keep a leaving holder from finishing. This takes the lock before each
 * write has its buffer, and gives 0, -EPERM, or -EAGAIN after putting @retry on
 * a list, from which task_cancel() takes it. The opener's requests then never
 * wait for a holder: if the lock was turned on meanwhile, they are refused.
 */
int image_ask_to_write(struct opener *opener, struct task *retry);

struct image_io {
	struct io io; /* but for io.done, which is the image's */
	void (*done)(struct image_io *io, int err);
	bool follows; /* another piece of the same request of a client's */

	/* Private to the image. */
	struct opener *opener;
	struct task task;
	u64 submitted; /* when */
	struct list watched;
	_Atomic u8 stage;
	bool slow;
	int err;
	u8 epoch;
	/* For an opener whose layout is not that of the layers. */
	struct io piece;
	struct urbd_span_walk walk;
	u64 translated;
};

/*
 * Checks and runs an object request, which the caller keeps until done(). It
 * fails with -EINVAL if it is malformed or not wholly within the image, -EROFS
 * if it writes through a read-only opener, and -EPERM if another holds the
 * lock.
 */
void image_submit(struct opener *opener, struct image_io *io);

/* Whether requests are waiting for the image's limits. */
bool image_is_throttled(const struct opener *opener);

/*
 * Visits the spec of every image and snapshot, in order, starting after @after
 * (or NULL). A non-zero result ends the walk and is returned.
 */
int image_for_each_spec(struct catalog *catalog, const char *after,
			int (*visit)(void *arg, const char *spec), void *arg);

#endif
