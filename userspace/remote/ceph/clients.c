// SPDX-License-Identifier: GPL-2.0
/*
 * Each client of urbd's that may be writing leaves its address on the image's
 * header object, in the attribute urbd.client.STORE.RUN.N. The store's next
 * daemon fences it, so that no write of the dead one lands late and its lock is
 * free at once. Unlike metadata, attributes need no lock, and no copy takes
 * them.
 */
#include <stdlib.h>
#include <string.h>
#include <uuid.h>

#include "base/text.h"
#include "remote/ceph/session.h"

/* How the names of this store's attributes start, and of this run's. */
static char *store_prefix, *run_prefix;

void custody_set_owner(const u8 uuid[16])
{
	char store[UUID_STR_LEN];

	uuid_unparse_lower(uuid, store);
	store_prefix = format_text("urbd.client.%s.", store);
	run_prefix = format_text("%s%08x%08x.", store_prefix, arc4random(),
				 arc4random());
}

char *session_address(const struct session *session)
{
	char *address = NULL;

	rados_getaddrs(session->cluster, &address);
	return address;
}

static int fence(struct session *session, const char *name, const char *value,
		 size_t len)
{
	char *address = format_text("%.*s", (int)len, value);
	int err = rados_blocklist_add(session->cluster, address, 0);

	free(address);
	err = err ?: rados_wait_for_latest_osdmap(session->cluster);
	if (err == -EACCES || err == -EPERM)
		report(REPORT_WARNING,
		       "cannot fence the last daemon's client of '%s': give this Ceph user the caps \"mon 'profile rbd'\"",
		       session->address);
	else if (err)
		return err;
	rados_rmxattr(session->pool, session->header, name);
	return 0;
}

static int fence_predecessors(struct session *session)
{
	rados_xattrs_iter_t all;
	const char *name, *value;
	size_t len;
	int err = rados_getxattrs(session->pool, session->header, &all);

	if (err)
		return err;
	while (!err && !rados_getxattrs_next(all, &name, &value, &len) &&
	       name) {
		if (has_prefix(name, store_prefix) &&
		    !has_prefix(name, run_prefix))
			err = fence(session, name, value, len);
	}
	rados_getxattrs_end(all);
	return err;
}

/* A plain rados_setxattr() would bring back a header that has been removed. */
int header_operate(const struct session *session, rados_write_op_t op)
{
	const int err = rados_write_op_operate(op, session->pool,
					       session->header, NULL, 0);

	rados_release_write_op(op);
	return err;
}

rados_write_op_t header_op(const char *name, const char *value)
{
	rados_write_op_t op = rados_create_write_op();

	rados_write_op_assert_exists(op);
	rados_write_op_setxattr(op, name, value, strlen(value));
	return op;
}

/* To free(). */
static char *tag_of(u64 client)
{
	return format_text("%s%llu", run_prefix, client);
}

bool session_is_signed_in(const struct session *session, u64 client)
{
	char *tag = tag_of(client), address[KiB];
	const int len = rados_getxattr(session->pool, session->header, tag,
				       address, sizeof(address));

	free(tag);
	return len >= 0;
}

int session_sign_in(struct session *session, struct error *error)
{
	char *address;
	int err = fence_predecessors(session);

	if (err)
		return session_fail(session, err,
				    "fence the last daemon's client of", error);
	address = session_address(session);
	session->tag = tag_of(rados_get_instance_id(session->cluster));
	err = header_operate(session, header_op(session->tag, address));
	free(address);
	return session_fail(session, err, "register with", error);
}

void session_sign_out(struct session *session)
{
	if (session->tag)
		rados_rmxattr(session->pool, session->header, session->tag);
	free(session->tag);
	session->tag = NULL;
}
