/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Images that live elsewhere. Nothing here waits: each remote has a thread of
 * its own for what blocks, so a slow or dead one holds up only its own users.
 *
 * Only the I/O thread may call, and callbacks never run from within the call
 * that was given them. Any call or request may end with -ESHUTDOWN: the daemon
 * is stopping, and it is unknown whether it took effect.
 */
#ifndef REMOTE_REMOTE_H
#define REMOTE_REMOTE_H

#include <urbd/stripe.h>

#include "base/json.h"
#include "base/report.h"
#include "store/io.h"

/* Before a pool's name, it means that pool of a Ceph cluster. */
#define CEPH_PREFIX "ceph:"

struct remote;

struct remote_info {
	u64 size;
	struct urbd_layout layout; /* all 0 if it has none */
	u64 features; /* rbd's bits */
	/*
	 * Differs once the address names another image, or a file has changed.
	 */
	char identity[128];
};

struct remote_snap {
	u64 id; /* a later one has a greater */
	u64 size;
	bool protected;
	char name[256];
};

/* It may cover more than what changed. Unless it @exists, it is all zeros. */
struct remote_extent {
	u64 offset;
	u64 length;
	bool exists;
};

enum remote_verb {
	/* These two are for a remote that is not open, and leave it so. */
	/* Like remote->info, in the data pool @key; or -EEXIST. */
	REMOTE_CREATE,
	REMOTE_REMOVE, /* with its snapshots; -ENOENT if there is none */

	REMOTE_OPEN, /* fills remote->info; may be tried again if it fails */
	REMOTE_RESIZE, /* to @end, with remote->info; what it gains is zeros */
	REMOTE_LIST_SNAPS, /* gives @snaps, oldest first */
	/* @snap, of all completed writes; may @protect it. */
	REMOTE_CREATE_SNAP,
	REMOTE_REMOVE_SNAP, /* @snap, even if it is protected */
	REMOTE_PROTECT_SNAP, /* @snap */
	REMOTE_UNPROTECT_SNAP, /* @snap */
	REMOTE_GET_META, /* gives all of it as @json */
	REMOTE_SET_META, /* @key to @value; NULL removes it */
	/*
	 * Gives the @extents, ascending and within [@offset, @end), outside
	 * which it reads as its snapshot @snap does; with NULL, as zeros. It
	 * may stop early, and then lowers @end, though not to @offset.
	 */
	REMOTE_CHANGES,

	/* These are Ceph's. The first two need no open remote. */
	REMOTE_LIST, /* gives as @json the pool's images after @key */
	REMOTE_DESCRIBE, /* gives @json */
	REMOTE_RENAME, /* to @key */
	REMOTE_CHECK_ALONE, /* -EBUSY if any but this daemon's writers use it */
	/*
	 * Keeps the exclusive lock, or gives -EBUSY, and marks it as held by
	 * the cache @key. With @resume, gives -ESTALE if another may have
	 * written since that cache last did so.
	 */
	REMOTE_CLAIM,
	REMOTE_UNCLAIM, /* removes the mark of the cache @key; with NULL, any */

	REMOTE_CLOSE, /* private: see remote_free() */
	REMOTE_VERBS,
};

/* The caller zeroes it, fills the first part and keeps it until done(). */
struct remote_call {
	enum remote_verb verb;
	const char *snap;
	/* To remove or rename, @value may be a name that it was being given. */
	const char *key, *value;
	bool protect;
	bool detailed; /* a listing as `ls -l` has it */
	bool resume;
	u64 offset, end;
	struct error *error;
	void (*done)(struct remote_call *call, int err);

	/* Results, for the caller to free(). */
	struct remote_snap *snaps;
	struct remote_extent *extents;
	size_t count;
	json_object *json;

	/* Private. */
	struct remote *remote;
	struct list link;
	struct task reply;
	int err;
};

/*
 * A request for the bytes from @at on; io.object and io.offset are unused. A
 * flush covers the writes that have completed, and IO_ZERO is exact.
 */
struct remote_io {
	struct io io;
	u64 at;

	/* The back end's, until it ends the request. */
	struct list link;
	void *context;

	/* Private. */
	struct remote *remote;
	struct task reply;
	int err;
};

/* The caller owns what it points to only until remote_new() returns. */
struct remote_options {
	/*
	 * An absolute path, an NBD URI or ceph:pool/[namespace/]image[@snap].
	 */
	const char *address;
	const char *connection; /* which cluster, as JSON; or NULL */
	/* Or NULL. A back end that can, opens this and ignores the name. */
	const char *identity;
	const char
		*snap; /* to open it at, unless the address has one; or NULL */
	bool read_only; /* as a snapshot always is */
	/* Otherwise an image that a cache has marked gives -EBUSY. */
	bool despite_cache;
	/*
	 * For a reader that checks afterwards that its snapshot still exists.
	 * A watcher that is killed holds up Ceph's snapshots for 30 s.
	 */
	bool unwatched;
};

struct remote {
	char *address;
	char *connection;
	char *identity;
	char *snap;
	bool read_only;
	bool despite_cache;
	bool unwatched;
	struct remote_info info; /* not to be read while a call may fill it */
	/*
	 * Optional, for its owner: someone else may have changed info.size. If
	 * it has settle(), no size since the last call was below @least.
	 */
	void (*resized)(struct remote *remote, u64 least);
	/* Optional, from before the first call: see ceph_settled(). */
	void (*settle)(struct remote *remote);
	void *owner;

	/* For the back end. */
	const struct remote_ops *ops;
	struct sched *sched;
	void *state;

	/* Private. */
	struct remote_thread *thread;
	struct list calls; /* the first is under way */
	bool open;
	struct remote_call closing;
};

/* Reaches nothing yet. */
struct remote *remote_new(struct sched *sched,
			  const struct remote_options *options);
/* Calls run in order. One that the back end lacks gives -EOPNOTSUPP. */
void remote_call(struct remote *remote, struct remote_call *call);
/* It must be open, and the range within it. */
void remote_submit(struct remote *remote, struct remote_io *io);
/* Closes it in the background. Nothing may be in flight. It may be NULL. */
void remote_free(struct remote *remote);

/* How many remotes have yet to be freed, or are still closing. */
u32 remotes_alive(void);

/* For back ends. */

struct remote_ops {
	/*
	 * These run on the remote's thread, one at a time, and may block. With
	 * @never_blocks they run on the I/O thread, where each may also give
	 * -EINPROGRESS and call remote_call_end() later.
	 */
	int (*call[REMOTE_VERBS])(struct remote *remote,
				  struct remote_call *call);
	bool never_blocks;

	/* One of the two. On the I/O thread: leads to remote_io_end(). */
	void (*submit)(struct remote *remote, struct remote_io *io);
	/* On the remote's thread, in turn with the calls. */
	int (*transfer)(struct remote *remote, struct remote_io *io);

	/*
	 * Optional. On the I/O thread, last, whether or not it was ever open.
	 */
	void (*release)(struct remote *remote);
};

/* For a back end that no address chooses. */
struct remote *remote_new_with(struct sched *sched,
			       const struct remote_ops *ops,
			       const struct remote_options *options);

/* Any thread may call these. */
void remote_call_end(struct remote_call *call, int err);
void remote_io_end(struct remote_io *io, int err);

extern const struct remote_ops file_remote;
extern const struct remote_ops nbd_remote;

#endif
