/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One client of a Ceph cluster, with one image. Everything here blocks, for as
 * long as the cluster is away, so only the remote's own thread may call.
 *
 * Each image has a client to itself: Ceph fences a whole client when it breaks
 * its lock, which must not take other images with it.
 */
#ifndef REMOTE_CEPH_SESSION_H
#define REMOTE_CEPH_SESSION_H

#include "remote/ceph/lazy_librbd.h"
#include "remote/remote.h"

/* It owns its strings, so that it can outlive its remote. */
struct session {
	/* As in struct remote. */
	char *address, *connection, *identity;
	bool read_only, despite_cache, unwatched;
	struct remote_info info;

	/* The parts of the address. Those that it lacks are NULL. */
	char *parts;
	const char *pool_name, *namespace, *name;
	char *snap;

	rados_t cluster;
	rados_ioctx_t pool;
	rbd_image_t image;
	char id[64];
	u64 snap_id; /* 0 for the image itself */
	char *header; /* the name of its header object */
	bool watching; /* so librbd tells of changes */
	bool writes_back; /* the image's own settings turn on librbd's cache */
	char *tag; /* see session_sign_in() */
};

/* session.c */

/* These two do not block. */
void session_init(struct session *session, const struct remote *remote);
void session_destroy(struct session *session);

/* Reaches the cluster and the pool. */
int session_connect(struct session *session, struct error *error);
/* Connects, and opens the image. With @peek it leaves no trace on it. */
int session_open(struct session *session, bool peek, struct error *error);
/* Asks the cluster, and not librbd. Any thread may call, while it is open. */
int session_read_size(const struct session *session, u64 *size);
void session_close_image(struct session *session);
/* Undoes any of those, even one that failed. */
void session_close(struct session *session);

/* Explains that librbd gave @err when asked to do @action. Passes on 0. */
int session_fail(const struct session *session, int err, const char *action,
		 struct error *error);
/* Ceph says ESHUTDOWN to a client that it has fenced; that becomes ENOLCK. */
int ceph_errno(int err);

/* config.c */

/* Does not block. Call before the process leaves its working directory. */
void config_remember_default(void);
/* Makes a client that is set up, and not yet connected. */
int config_new_client(const char *connection, rados_t *out,
		      struct error *error);

/* clients.c */

/* Does not block. */
void custody_set_owner(const u8 uuid[16]);
/* Fences what a dead daemon left of its clients, and registers this one. */
int session_sign_in(struct session *session, struct error *error);
void session_sign_out(struct session *session);
/* Whether this daemon has so registered the cluster's client @client. */
bool session_is_signed_in(const struct session *session, u64 client);
/* To free(), as locks and the blocklist spell it. */
char *session_address(const struct session *session);
/* Begins an operation that sets an attribute; the next runs and frees it. */
rados_write_op_t header_op(const char *name, const char *value);
int header_operate(const struct session *session, rados_write_op_t op);

/* custody.c */

/* If a cache has marked it, adds its host, "cached_on", and "cached_by". */
int session_describe_mark(const struct session *session, json_object *image,
			  struct error *error);
/* Gives -EBUSY if one has. */
int session_check_unmarked(const struct session *session, struct error *error);

/* mirrored.c */

/* The attribute that cli/mirror/mark.h describes. */
#define MIRROR_MARK "urbd.mirror"

/* Even after a failure, *@text is to free() and *@mark, or NULL, to put. */
int session_read_mirror(const struct session *session, char **text,
			json_object **mark, struct error *error);
/* Gives -EBUSY for a mirror's replica, whose head any transfer tears. */
int session_check_not_replica(const struct session *session,
			      struct error *error);

/* What each enum remote_verb does. */
typedef int verb_fn(struct session *session, struct remote_call *call);

verb_fn ceph_claim, ceph_unclaim;
/* Keeps the exclusive lock until it closes, or gives -EBUSY. */
verb_fn ceph_lock;

/* watchers.c */

typedef void watcher_fn(void *arg, const rbd_image_watcher_t *watcher);

int session_for_each_watcher(struct session *session, watcher_fn *visit,
			     void *arg);
/*
 * Gives -EBUSY if another client has it open. With @but_own, this daemon's
 * writers do not count.
 */
int session_check_unused(struct session *session, bool but_own,
			 struct error *error);
verb_fn ceph_check_alone;

/* verbs.c */

verb_fn ceph_create, ceph_remove, ceph_rename, ceph_resize;
verb_fn ceph_list_snaps, ceph_create_snap, ceph_remove_snap;
verb_fn ceph_protect_snap, ceph_unprotect_snap;
verb_fn ceph_get_meta, ceph_set_meta;

/* changes.c */

verb_fn ceph_changes;

/* describe.c */

verb_fn ceph_describe, ceph_list;

#endif
