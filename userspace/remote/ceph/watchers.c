// SPDX-License-Identifier: GPL-2.0
/* Who has an image open. */
#include <stdlib.h>
#include <unistd.h>

#include "remote/ceph/session.h"

/* A client that is closing, or has been fenced, stays listed for a moment. */
#define POLLS 50
#define POLL_US 100000

int session_for_each_watcher(struct session *session, watcher_fn *visit,
			     void *arg)
{
	rbd_image_watcher_t *all = NULL;
	size_t count = 16;
	int err;

	do {
		all = xreallocarray(all, count, sizeof(*all));
		err = rbd_watchers_list(session->image, all, &count);
	} while (err == -ERANGE);
	for (size_t i = 0; i < count && !err; i++)
		visit(arg, &all[i]);
	if (!err)
		rbd_watchers_list_cleanup(all, count);
	free(all);
	return err;
}

struct census {
	const struct session *session;
	bool but_own;
	bool others;
};

static void count_watcher(void *arg, const rbd_image_watcher_t *watcher)
{
	struct census *census = arg;
	const struct session *session = census->session;
	const u64 client = watcher->id;

	census->others |=
		client != rados_get_instance_id(session->cluster) &&
		!(census->but_own && session_is_signed_in(session, client));
}

int session_check_unused(struct session *session, bool but_own,
			 struct error *error)
{
	for (u32 i = 0; i < POLLS; i++) {
		struct census census = { session, but_own, false };
		const int err = session_for_each_watcher(session, count_watcher,
							 &census);

		if (err || !census.others)
			return session_fail(session, err, "list the users of",
					    error);
		usleep(POLL_US);
	}
	return fail(
		error, -EBUSY,
		"'%s' is in use by another client: 'rbd status' shows it; close that, and try again",
		session->address);
}

int ceph_check_alone(struct session *session, struct remote_call *call)
{
	return session_check_unused(session, true, call->error);
}
