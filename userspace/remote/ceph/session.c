// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/endian.h"
#include "base/text.h"
#include "remote/ceph/ceph.h"
#include "remote/ceph/session.h"

void session_init(struct session *session, const struct remote *remote)
{
	char *rest = xstrdup(remote->address + strlen(CEPH_PREFIX));
	char *snap = rest;

	*session = (struct session){
		.address = xstrdup(remote->address),
		.connection = copy_or_null(remote->connection),
		.identity = copy_or_null(remote->identity),
		.despite_cache = remote->despite_cache,
		.unwatched = remote->unwatched,
		.parts = rest,
	};
	strsep(&snap, "@");
	session->snap = copy_or_null(snap ?: remote->snap);
	session->read_only = remote->read_only || session->snap;
	session->pool_name = strsep(&rest, "/");
	if (rest && strchr(rest, '/'))
		session->namespace = strsep(&rest, "/");
	session->name = rest;
}

void session_destroy(struct session *session)
{
	free(session->address);
	free(session->connection);
	free(session->identity);
	free(session->parts);
	free(session->snap);
}

int ceph_errno(int err)
{
	return err == -ESHUTDOWN ? -ENOLCK : err;
}

static const char *cause(int err)
{
	switch (err) {
	case -ENOLCK:
		return "the cluster has fenced this client, which happens when another breaks its lock";
	case -EPERM:
	case -EACCES:
		return "Ceph denies this user: check --id, the keyring and the user's caps";
	case -EROFS:
		return "another client keeps the exclusive lock, or this user may only read";
	case -ETIMEDOUT:
		return "no monitor answered in time";
	default:
		return strerror(-err);
	}
}

int session_fail(const struct session *session, int err, const char *action,
		 struct error *error)
{
	if (err >= 0)
		return 0;
	err = ceph_errno(err);
	return fail(error, err, "cannot %s '%s': %s", action, session->address,
		    cause(err));
}

bool ceph_identity_parse(const char *text, struct ceph_identity *identity)
{
	char pool[21], snap[21];

	if (sscanf(text, "%36s %20[0-9] %63s %20[0-9]", identity->fsid, pool,
		   identity->image, snap) != 4)
		return false;
	identity->pool = strtoull(pool, NULL, 10);
	identity->snap = strtoull(snap, NULL, 10);
	return true;
}

static int reach_cluster(struct session *session, struct error *error)
{
	int err = config_new_client(session->connection, &session->cluster,
				    error);

	if (err)
		return err;
	err = rados_connect(session->cluster);
	if (err != -ENOENT && err != -EOPNOTSUPP && err != -EIO &&
	    err != -EINVAL)
		return session_fail(session, err, "reach the cluster of",
				    error);
	return fail(
		error, err,
		"cannot reach the cluster of '%s': %s; check mon_host, and that the keyring has a valid key for this user",
		session->address, strerror(-err));
}

static int find_pool_again(struct session *session, struct error *error)
{
	struct ceph_identity wanted, found;

	rados_cluster_fsid(session->cluster, found.fsid, sizeof(found.fsid));
	if (!ceph_identity_parse(session->identity, &wanted) ||
	    strcmp(wanted.fsid, found.fsid) != 0)
		return fail(
			error, -EXDEV,
			"'%s' is in another cluster than %s, to which the configuration now leads",
			session->address, found.fsid);
	memcpy(session->id, wanted.image, sizeof(session->id));
	session->snap_id = wanted.snap;
	return session_fail(session,
			    rados_ioctx_create2(session->cluster,
						(s64)wanted.pool,
						&session->pool),
			    "find the pool of", error);
}

static int find_pool(struct session *session, struct error *error)
{
	const int err = rados_ioctx_create(session->cluster, session->pool_name,
					   &session->pool);

	if (err == -ENOENT)
		return fail(
			error, err,
			"Ceph has no pool '%s': 'ceph osd pool ls' lists those that it has",
			session->pool_name);
	return session_fail(session, err, "find the pool of", error);
}

static int enter_namespace(struct session *session, struct error *error)
{
	bool exists = true;

	/* A user who is confined to it may not be allowed to ask. */
	if (rbd_namespace_exists(session->pool, session->namespace, &exists) >=
		    0 &&
	    !exists)
		return fail(error, -ENOENT,
			    "Ceph's pool '%s' has no namespace '%s'",
			    session->pool_name, session->namespace);
	rados_ioctx_set_namespace(session->pool, session->namespace);
	return 0;
}

int session_connect(struct session *session, struct error *error)
{
	int err = reach_cluster(session, error);

	/* A missing file must not pass for a known image that has gone. */
	if (err == -ENOENT && session->identity)
		return -ENOTCONN;
	if (err)
		return err;
	err = session->identity ? find_pool_again(session, error) :
				  find_pool(session, error);
	if (err || !session->namespace)
		return err;
	return enter_namespace(session, error);
}

static int open_handle(struct session *session, bool watch)
{
	rbd_image_t *image = &session->image;

	session->watching = watch;
	if (session->identity && watch)
		return rbd_open_by_id(session->pool, session->id, image, NULL);
	if (session->identity)
		return rbd_open_by_id_read_only(session->pool, session->id,
						image, NULL);
	if (watch)
		return rbd_open(session->pool, session->name, image, NULL);
	return rbd_open_read_only(session->pool, session->name, image, NULL);
}

/* A reader watches too, or it would not learn that its snapshot has gone. */
static int open_image(struct session *session, bool peek, struct error *error)
{
	int err = open_handle(session, !peek);

	if (err == -EPERM && !peek)
		err = open_handle(session, false);
	if (err)
		session->image = NULL;
	if (err == -ENOENT)
		return fail(
			error, err,
			"image '%s' does not exist: 'urbd ls ceph:%s' lists those that do",
			session->address, session->pool_name);
	if (!err &&
	    rbd_get_id(session->image, session->id, sizeof(session->id)))
		return fail(error, -EOPNOTSUPP,
			    "'%s' has format 1: 'rbd migration' converts it",
			    session->address);
	return session_fail(session, err, "open", error);
}

static int choose_snapshot(struct session *session, struct error *error)
{
	uint64_t id = session->snap_id;
	int err = 0;

	if (!id && !session->snap)
		return 0;
	if (!id)
		err = rbd_snap_get_id(session->image, session->snap, &id);
	err = err ?: rbd_snap_set_by_id(session->image, id);
	session->snap_id = id;
	if (err == -ENOENT)
		return fail(error, err, "image '%.*s' has no snapshot '%s'",
			    (int)strcspn(session->address, "@"),
			    session->address, session->snap ?: "");
	return session_fail(session, err, "open", error);
}

static int read_info(struct session *session, struct error *error)
{
	struct remote_info *info = &session->info;
	uint64_t features = 0, unit = 0, count = 0;
	rbd_image_info_t stat = { 0 };
	struct ceph_identity own;
	int err = rbd_stat(session->image, &stat, sizeof(stat));

	err = err ?: rbd_get_features(session->image, &features);
	err = err ?: rbd_get_stripe_unit(session->image, &unit);
	err = err ?: rbd_get_stripe_count(session->image, &count);
	if (err)
		return session_fail(session, err, "open", error);
	*info = (struct remote_info){
		.size = stat.size,
		.layout = { stat.order, unit, count },
		.features = features,
	};
	rados_cluster_fsid(session->cluster, own.fsid, sizeof(own.fsid));
	if (snprintf(info->identity, sizeof(info->identity), "%s %llu %s %llu",
		     own.fsid, (u64)rados_ioctx_get_id(session->pool),
		     session->id,
		     session->snap_id) >= (int)sizeof(info->identity) ||
	    stat.size > URBD_MAX_IMAGE_SIZE || count > UINT32_MAX ||
	    urbd_layout_check(&info->layout))
		return fail(error, -EOPNOTSUPP,
			    "'%s' is beyond urbd's limits: %s",
			    session->address,
			    urbd_layout_check(&info->layout) ?:
				    "its size or its id is too large");
	return 0;
}

/* What a pool or an image says of these overrides what its clients do. */
static bool turns_on_cache(const rbd_config_option_t *option)
{
	return (!strcmp(option->name, "rbd_cache") &&
		strcmp(option->value, "false") != 0) ||
	       (!strcmp(option->name, "rbd_plugins") && *option->value);
}

static bool makes_requests_block(const rbd_config_option_t *option)
{
	return !strcmp(option->name, "rbd_non_blocking_aio") &&
	       strcmp(option->value, "true") != 0;
}

static int find_overrides(struct session *session, struct error *error)
{
	rbd_config_option_t *options = NULL;
	int count = 128, err;
	bool blocks = false;

	do {
		options = xreallocarray(options, count, sizeof(*options));
		err = rbd_config_image_list(session->image, options, &count);
	} while (err == -ERANGE);
	for (int i = 0; i < count && err >= 0; i++) {
		session->writes_back |= turns_on_cache(&options[i]);
		blocks |= makes_requests_block(&options[i]);
	}
	if (err >= 0)
		rbd_config_image_list_cleanup(options, count);
	free(options);
	if (blocks)
		return fail(
			error, -EOPNOTSUPP,
			"'%s' or its pool turns rbd_non_blocking_aio off, with which a slow cluster would stall local images: remove that with 'rbd config'",
			session->address);
	return session_fail(session, err, "read the settings of", error);
}

int session_open(struct session *session, bool peek, struct error *error)
{
	int err = session_connect(session, error);

	err = err ?: open_image(session, peek || session->unwatched, error);
	err = err ?: choose_snapshot(session, error);
	err = err ?: read_info(session, error);
	if (err)
		return err;
	session->header = format_text("rbd_header.%s", session->id);
	if (peek)
		return 0;
	err = find_overrides(session, error);
	if (err || session->snap_id)
		return err;
	err = session_check_not_replica(session, error);
	if (!err && !session->despite_cache)
		err = session_check_unmarked(session, error);
	if (err || session->read_only || !session->watching)
		return err;
	return session_sign_in(session, error);
}

int session_read_size(const struct session *session, u64 *size)
{
	const __le64 snap_id = cpu_to_le64(LIBRADOS_SNAP_HEAD);
	struct {
		u8 order;
		__le64 size;
	} __packed answer = { 0 };
	const int len =
		rados_exec(session->pool, session->header, "rbd", "get_size",
			   (const char *)&snap_id, sizeof(snap_id),
			   (char *)&answer, sizeof(answer));

	*size = le64_to_cpu(answer.size);
	return len == sizeof(answer) ? 0 : -EIO;
}

void session_close_image(struct session *session)
{
	if (session->image)
		rbd_close(session->image);
	session->image = NULL;
	session_sign_out(session);
	free(session->header);
	session->header = NULL;
	session->snap_id = 0;
}

void session_close(struct session *session)
{
	session_close_image(session);
	if (session->pool)
		rados_ioctx_destroy(session->pool);
	session->pool = NULL;
	if (session->cluster)
		rados_shutdown(session->cluster);
	session->cluster = NULL;
}
