// SPDX-License-Identifier: GPL-2.0
/*
 * A cache's hold on an image. With the feature dirty-cache, the header object's
 * attribute urbd.cache says which cache has claimed it, and the addresses under
 * which that may be holding the lock. Any other writer has to take the lock
 * away, so while one of them has it, there has been none.
 */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/endian.h"
#include "base/json.h"
#include "base/text.h"
#include "remote/ceph/ceph.h"
#include "remote/ceph/session.h"

#define MARK "urbd.cache"

/* librbd's notifications: a header of this size, and then the operation. */
#define NOTIFY_HEADER 6
#define NOTIFY_RELEASED_LOCK 1 /* and 0 is an acquired one */

int ceph_lock(struct session *session, struct remote_call *call)
{
	struct error *error = call->error;
	int err;

	if (!(session->info.features & RBD_FEATURE_EXCLUSIVE_LOCK))
		return fail(
			error, -EINVAL,
			"'%s' has no lock to keep other writers out: run 'rbd feature enable' with exclusive-lock",
			session->address);
	err = session->watching ? rbd_lock_acquire(session->image,
						   RBD_LOCK_MODE_EXCLUSIVE) :
				  -EROFS;
	if (err == -EROFS || err == -EBUSY || err == -EAGAIN)
		return fail(
			error, -EBUSY,
			"another client keeps the exclusive lock of '%s', or this user may only read: see 'rbd lock ls'",
			session->address);
	return session_fail(session, err, "lock", error);
}

static json_object *find_mark(rados_xattrs_iter_t all)
{
	json_object *mark = NULL;
	const char *name, *value;
	size_t len;

	while (!mark && !rados_getxattrs_next(all, &name, &value, &len) &&
	       name) {
		char *text = format_text("%.*s", (int)len, value ?: "");

		if (!strcmp(name, MARK))
			mark = json_tokener_parse(text);
		free(text);
	}
	return mark ?: json_object_new_object();
}

/*
 * Gives NULL if it has none. A mark that urbd did not make is empty. librbd is
 * not told when the feature changes, so that is read too, in the same instant.
 */
static int read_mark(const struct session *session, json_object **mark)
{
	const struct {
		__le64 snap_id;
		u8 read_only;
	} __packed question = { cpu_to_le64(LIBRADOS_SNAP_HEAD), true };
	rados_read_op_t op = rados_create_read_op();
	__le64 features_and_needs[2] = { 0 };
	rados_xattrs_iter_t all;
	size_t len;
	int err;

	rados_read_op_exec_user_buf(op, "rbd", "get_features",
				    (const char *)&question, sizeof(question),
				    (char *)features_and_needs,
				    sizeof(features_and_needs), &len, NULL);
	rados_read_op_getxattrs(op, &all, NULL);
	err = rados_read_op_operate(op, session->pool, session->header, 0);
	*mark = le64_to_cpu(*features_and_needs) & RBD_FEATURE_DIRTY_CACHE ?
			find_mark(all) :
			NULL;
	rados_getxattrs_end(all);
	rados_release_read_op(op);
	return MIN(err, 0);
}

static bool says(json_object *mark, const char *key, const char *value)
{
	const char *found = json_get_string(mark, key);

	return found && value && !strcmp(found, value);
}

/* To free(). */
static char *host_of(json_object *mark)
{
	return escape_text(json_get_string(mark, "host") ?: "another client");
}

int session_describe_mark(const struct session *session, json_object *image,
			  struct error *error)
{
	json_object *mark;
	const int err = read_mark(session, &mark);
	char *host = mark ? host_of(mark) : NULL;

	json_set_string(image, "cached_on", host);
	json_set_string(image, "cached_by", json_get_string(mark, "cache"));
	json_object_put(mark);
	free(host);
	return session_fail(session, err, "read the mark of", error);
}

int ceph_refuse_marked(const char *address, const char *host,
		       struct error *error)
{
	return fail(
		error, -EBUSY,
		"a cache on %s may hold newer data of '%s': flush and close it there, or give that data up with 'urbd persistent-cache invalidate'",
		host, address);
}

/* The mark of the cache @key, unless that is NULL, does not count. */
static int check_mark(const struct session *session, const char *key,
		      struct error *error)
{
	json_object *mark;
	int err = session_fail(session, read_mark(session, &mark),
			       "read the mark of", error);

	if (mark && !says(mark, "cache", key)) {
		char *host = host_of(mark);

		err = ceph_refuse_marked(session->address, host, error);
		free(host);
	}
	json_object_put(mark);
	return err;
}

int session_check_unmarked(const struct session *session, struct error *error)
{
	return check_mark(session, NULL, error);
}

/* The attribute and the feature change together. */
static int write_mark(struct session *session, const char *text)
{
	const u64 bit = RBD_FEATURE_DIRTY_CACHE;
	const __le64 features_and_mask[] = { cpu_to_le64(text ? bit : 0),
					     cpu_to_le64(bit) };
	rados_write_op_t op = header_op(MARK, text ?: "");
	int err;

	if (!text)
		rados_write_op_rmxattr(op, MARK);
	rados_write_op_exec(op, "rbd", "set_features",
			    (const char *)features_and_mask,
			    sizeof(features_and_mask), NULL);
	err = header_operate(session, op);
	if (!err)
		session->info.features =
			(session->info.features & ~bit) | (text ? bit : 0);
	return err;
}

/* Either address may be NULL. */
static int set_mark(struct session *session, const char *cache,
		    const char *holder, const char *previous,
		    struct error *error)
{
	json_object *mark = json_object_new_object();
	char host[HOST_NAME_MAX + 1] = "";
	int err;

	gethostname(host, HOST_NAME_MAX);
	json_set_string(mark, "cache", cache);
	json_set_string(mark, "host", host);
	json_set_string(mark, "holder", holder);
	json_set_string(mark, "previous", previous);
	err = write_mark(session, json_object_to_json_string(mark));
	json_object_put(mark);
	return session_fail(session, err, "mark", error);
}

/* Sees whether another client gets the lock while it changes hands. */
struct witness {
	const struct session *session;
	uint64_t cookie;
	atomic_bool doubts;
};

static void notified(void *arg, uint64_t notify_id, uint64_t cookie,
		     uint64_t notifier, void *data, size_t len)
{
	struct witness *witness = arg;
	const struct session *session = witness->session;
	__le32 op;

	if (notifier != rados_get_instance_id(session->cluster) &&
	    len >= NOTIFY_HEADER + sizeof(op)) {
		memcpy(&op, (const u8 *)data + NOTIFY_HEADER, sizeof(op));
		if (le32_to_cpu(op) <= NOTIFY_RELEASED_LOCK)
			witness->doubts = true;
	}
	rados_notify_ack(session->pool, session->header, notify_id, cookie,
			 NULL, 0);
}

static void blinded(void *witness, uint64_t cookie, int err)
{
	((struct witness *)witness)->doubts = true;
}

static int conflict(const struct session *session, struct error *error)
{
	return fail(
		error, -ESTALE,
		"another client has taken '%s' while its cache held unwritten data: 'urbd persistent-cache invalidate' drops that data, and 'urbd persistent-cache flush --force' writes it over the other's",
		session->address);
}

/* The mark names both clients meanwhile, in case this one dies too. */
static int succeed(struct session *session, struct remote_call *call,
		   json_object *mark, const char *own)
{
	rbd_lock_mode_t mode;
	char *owner = NULL;
	size_t count = 1;
	int err = rbd_lock_get_owners(session->image, &mode, &owner, &count);

	if (err && err != -ENOENT && err != -EBUSY)
		return session_fail(session, err, "read the lock of",
				    call->error);
	if (says(mark, "holder", owner) || says(mark, "previous", owner))
		err = set_mark(session, call->key, own, owner, call->error) ?:
			      ceph_lock(session, call);
	else
		err = conflict(session, call->error);
	if (owner)
		rbd_lock_get_owners_cleanup(&owner, 1);
	return err;
}

static int resume(struct session *session, struct remote_call *call,
		  json_object *mark, const char *own)
{
	struct witness witness = { .session = session };
	int err = rados_watch2(session->pool, session->header, &witness.cookie,
			       notified, blinded, &witness);

	if (err)
		return session_fail(session, err, "watch", call->error);
	err = succeed(session, call, mark, own);
	rados_unwatch2(session->pool, witness.cookie);
	rados_watch_flush(session->cluster);
	if (err || !witness.doubts)
		return err;
	return set_mark(session, call->key, NULL, NULL, call->error) ?:
		       conflict(session, call->error);
}

/* Until it has the lock, another cache may still come first. */
static int claim(struct session *session, struct remote_call *call,
		 json_object *mark, const char *own)
{
	int err;

	if (call->resume)
		return says(mark, "cache", call->key) ?
			       resume(session, call, mark, own) :
			       conflict(session, call->error);
	err = check_mark(session, call->key, call->error);
	err = err ?: ceph_lock(session, call);
	err = err ?: check_mark(session, call->key, call->error);
	return err ?: set_mark(session, call->key, own, NULL, call->error);
}

int ceph_claim(struct session *session, struct remote_call *call)
{
	char *own = session_address(session);
	json_object *mark;
	int err = read_mark(session, &mark);

	err = session_fail(session, err, "read the mark of", call->error) ?:
		      claim(session, call, mark, own);
	json_object_put(mark);
	free(own);
	return err;
}

int ceph_unclaim(struct session *session, struct remote_call *call)
{
	json_object *mark;
	int err = read_mark(session, &mark);
	const bool applies =
		mark && (!call->key || says(mark, "cache", call->key));

	json_object_put(mark);
	if (err || !applies)
		return session_fail(session, err, "read the mark of",
				    call->error);
	/* A cache that is alive keeps the lock, and so its mark. */
	if (!call->key)
		err = ceph_lock(session, call);
	err = err   ?:
		      session_fail(session, write_mark(session, NULL), "unmark",
				   call->error);
	/* The next writer may come before this client has closed. */
	if (!err)
		rbd_lock_release(session->image);
	return err;
}
