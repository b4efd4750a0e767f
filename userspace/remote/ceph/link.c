// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "remote/ceph/ceph.h"
#include "remote/ceph/link.h"

#define STOP_PATIENCE (3 * SEC)
/* As measured with Ceph 16: code and tables, and each client's threads. */
#define LIBRARY_MEMORY (32 * MiB)
#define CLIENT_MEMORY (2 * MiB)

enum chore {
	CHORE_ORDER = 1,
	CHORE_MEASURE = 2,
	CHORE_QUIT = 4,
};

enum news {
	NEWS_DONE = 1,
	NEWS_SIZE = 2,
	NEWS_SETTLE = 4,
};

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static bool let_go; /* the I/O thread sets it, under the gate */
static struct list links = { &links, &links };
static u32 nr_links;
static bool ever_linked;

bool links_let_go(void)
{
	return let_go;
}

void link_post(const struct link *link, struct task *task)
{
	pthread_mutex_lock(&gate);
	if (!let_go)
		sched_post(link->sched, task);
	pthread_mutex_unlock(&gate);
}

static void add_chore(struct link *link, enum chore chore)
{
	pthread_mutex_lock(&gate);
	link->chores |= chore;
	pthread_cond_signal(&link->wake);
	pthread_mutex_unlock(&gate);
}

/* Under the gate. */
static void post_news(struct link *link, enum news news)
{
	if (!link->news && !let_go)
		sched_post(link->sched, &link->tell);
	link->news |= news;
}

/* @info may be NULL. */
static void add_news(struct link *link, enum news news,
		     const struct remote_info *info)
{
	pthread_mutex_lock(&gate);
	if (info)
		link->info = *info;
	post_news(link, news);
	pthread_mutex_unlock(&gate);
}

static void end_settling(struct link *link, bool closing)
{
	bool due;

	pthread_mutex_lock(&gate);
	due = link->settling;
	link->settling = false;
	link->closing |= closing;
	pthread_mutex_unlock(&gate);
	if (due)
		rbd_quiesce_complete(link->session.image, link->quiesce_watch,
				     0);
}

/* On librbd's threads */

/*
 * Ceph tells only the present size, but `rbd resize` waits for this call. So
 * a shrink is seen here even if the image grows again at once.
 */
static void notice_shrink(struct link *link)
{
	u64 before, size;

	pthread_mutex_lock(&gate);
	before = link->info.size;
	pthread_mutex_unlock(&gate);
	if (session_read_size(&link->session, &size) || size >= before)
		return;
	pthread_mutex_lock(&gate);
	link->least = MIN(link->least, size);
	post_news(link, NEWS_SIZE);
	pthread_mutex_unlock(&gate);
}

static void updated(void *arg)
{
	struct link *link = arg;

	if (link->settles)
		notice_shrink(link);
	add_chore(link, CHORE_MEASURE);
}

static void quiesce(void *arg)
{
	struct link *link = arg;
	bool closing;

	pthread_mutex_lock(&gate);
	link->settling = true;
	closing = link->closing;
	pthread_mutex_unlock(&gate);
	if (closing)
		end_settling(link, true);
	else
		add_news(link, NEWS_SETTLE, NULL);
}

static void unquiesce(void *link)
{
}

/* On the link's thread */

static int open_and_watch(struct session *session, struct remote_call *call)
{
	struct link *link = container_of(session, struct link, session);
	const int err = session_open(session, false, call->error);

	if (err)
		return err;
	rbd_update_watch(session->image, &link->update_watch, updated, link);
	if (link->settles && session->watching)
		rbd_quiesce_watch(session->image, quiesce, unquiesce, link,
				  &link->quiesce_watch);
	add_chore(link, CHORE_MEASURE);
	return 0;
}

static int close_all(struct session *session, struct remote_call *call)
{
	struct link *link = container_of(session, struct link, session);

	if (!session->image)
		return 0;
	end_settling(link, true);
	if (link->settles && session->watching)
		rbd_quiesce_unwatch(session->image, link->quiesce_watch);
	rbd_update_unwatch(session->image, link->update_watch);
	session_close(session);
	return 0;
}

static int close_and_remove(struct session *session, struct remote_call *call)
{
	int err;

	close_all(session, call);
	err = ceph_remove(session, call);
	session_close(session);
	return err;
}

static verb_fn *const verbs[REMOTE_VERBS] = {
	[REMOTE_CREATE] = ceph_create,
	[REMOTE_REMOVE] = close_and_remove,
	[REMOTE_LIST] = ceph_list,
	[REMOTE_DESCRIBE] = ceph_describe,
	[REMOTE_OPEN] = open_and_watch,
	[REMOTE_RESIZE] = ceph_resize,
	[REMOTE_LIST_SNAPS] = ceph_list_snaps,
	[REMOTE_CREATE_SNAP] = ceph_create_snap,
	[REMOTE_REMOVE_SNAP] = ceph_remove_snap,
	[REMOTE_PROTECT_SNAP] = ceph_protect_snap,
	[REMOTE_UNPROTECT_SNAP] = ceph_unprotect_snap,
	[REMOTE_CHANGES] = ceph_changes,
	[REMOTE_GET_META] = ceph_get_meta,
	[REMOTE_SET_META] = ceph_set_meta,
	[REMOTE_RENAME] = ceph_rename,
	[REMOTE_CHECK_ALONE] = ceph_check_alone,
	[REMOTE_CLAIM] = ceph_claim,
	[REMOTE_UNCLAIM] = ceph_unclaim,
	[REMOTE_CLOSE] = close_all,
};

static void run_order(struct link *link)
{
	const enum remote_verb verb = link->order.verb;
	struct session *session = &link->session;
	const bool was_open = session->image;

	if (verb == REMOTE_CREATE)
		session->info = link->info;
	link->err = verbs[verb](session, &link->order);
	if (!was_open && (link->err || verb != REMOTE_OPEN))
		session_close(session);
	add_news(link, NEWS_DONE, &session->info);
}

static void measure(struct link *link)
{
	struct session *session = &link->session;
	uint64_t size;

	if (!session->image || rbd_get_size(session->image, &size) ||
	    size == session->info.size || size > URBD_MAX_IMAGE_SIZE)
		return;
	session->info.size = size;
	add_news(link, NEWS_SIZE, &session->info);
}

static void *serve(void *arg)
{
	struct link *link = arg;
	u32 chores;

	do {
		pthread_mutex_lock(&gate);
		while (!link->chores)
			pthread_cond_wait(&link->wake, &gate);
		chores = link->chores;
		link->chores = 0;
		pthread_mutex_unlock(&gate);
		if (chores & CHORE_MEASURE)
			measure(link);
		if (chores & CHORE_ORDER)
			run_order(link);
	} while (!(chores & CHORE_QUIT));
	return NULL;
}

/* On the I/O thread */

static void end_call(struct link *link)
{
	struct remote_call *call = link->call, *order = &link->order;

	free((char *)order->snap);
	free((char *)order->key);
	free((char *)order->value);
	if (link->err) {
		*call->error = link->error;
		free(order->snaps);
		free(order->extents);
		json_object_put(order->json);
	} else {
		call->end = order->end;
		call->snaps = order->snaps;
		call->extents = order->extents;
		call->count = order->count;
		call->json = order->json;
	}
	link->call = NULL;
	remote_call_end(call, link->err);
}

static void tell(struct task *task)
{
	struct link *link = container_of(task, struct link, tell);
	struct remote *remote = link->remote;
	struct remote_info info;
	u64 least;
	u32 news;

	if (let_go)
		return;
	pthread_mutex_lock(&gate);
	news = link->news;
	link->news = 0;
	info = link->info;
	least = MIN(link->least, info.size);
	link->least = UINT64_MAX;
	pthread_mutex_unlock(&gate);
	if (remote->open ||
	    (news & NEWS_DONE && link->order.verb == REMOTE_OPEN && !link->err))
		remote->info = info;
	if (news & NEWS_DONE)
		end_call(link);
	if (news & NEWS_SETTLE && remote->settle)
		remote->settle(remote);
	if (news & NEWS_SIZE && remote->resized)
		remote->resized(remote, least);
}

void ceph_settled(struct remote *remote)
{
	end_settling(remote->state, false);
}

static void link_free(struct link *link)
{
	session_destroy(&link->session);
	pthread_cond_destroy(&link->wake);
	free(link);
}

static int link_new(struct remote *remote, struct error *error)
{
	struct link *link;
	int err;

	if (nr_links == CEPH_MAX_REMOTES)
		return fail(
			error, -EMFILE,
			"one daemon has at most %d Ceph images open or waiting: close another first",
			CEPH_MAX_REMOTES);
	link = xzalloc(sizeof(*link));
	link->remote = remote;
	link->sched = remote->sched;
	link->settles = remote->settle;
	link->least = UINT64_MAX;
	link->tell.run = tell;
	list_init(&link->requests);
	pthread_cond_init(&link->wake, NULL);
	session_init(&link->session, remote);
	err = pthread_create(&link->thread, NULL, serve, link);
	if (err) {
		link_free(link);
		return fail(error, -err, "cannot start a thread: %s",
			    strerror(err));
	}
	list_add_tail(&links, &link->member);
	nr_links++;
	ever_linked = true;
	remote->state = link;
	return 0;
}

static int refuse_call(struct remote_call *call)
{
	if (call->verb == REMOTE_CLOSE)
		return 0;
	return fail(call->error, -ESHUTDOWN,
		    "the daemon stopped before the cluster had answered");
}

static int place_order(struct remote *remote, struct remote_call *call)
{
	struct link *link;

	if (let_go)
		return refuse_call(call);
	if (!remote->state) {
		const int err = link_new(remote, call->error);

		if (!remote->state)
			return err;
	}
	link = remote->state;
	link->call = call;
	link->order = (struct remote_call){
		.verb = call->verb,
		.snap = copy_or_null(call->snap),
		.key = copy_or_null(call->key),
		.value = copy_or_null(call->value),
		.protect = call->protect,
		.detailed = call->detailed,
		.resume = call->resume,
		.offset = call->offset,
		.end = call->end,
		.error = &link->error,
	};
	if (call->verb == REMOTE_CREATE)
		link->info = remote->info;
	add_chore(link, CHORE_ORDER);
	return -EINPROGRESS;
}

/* A link that has been let go is left to its threads. */
static void release(struct remote *remote)
{
	struct link *link = remote->state;

	if (!link || let_go)
		return;
	add_chore(link, CHORE_QUIT);
	pthread_join(link->thread, NULL);
	list_del(&link->member);
	nr_links--;
	link_free(link);
}

const struct remote_ops ceph_remote = {
	.call = { [0 ... REMOTE_VERBS - 1] = place_order },
	.never_blocks = true,
	.submit = ceph_submit,
	.release = release,
};

void ceph_start(const u8 store_uuid[16])
{
	config_remember_default();
	custody_set_owner(store_uuid);
}

u64 ceph_memory(void)
{
	return ever_linked * LIBRARY_MEMORY + nr_links * CLIENT_MEMORY +
	       link_peak_bytes();
}

/* Ceph's destructors must not run while its threads do. */
static void exit_at_once(int status, void *arg)
{
	_exit(status);
}

static void give_up(struct timer *timer)
{
	struct link *link;

	pthread_mutex_lock(&gate);
	let_go = true;
	pthread_mutex_unlock(&gate);
	if (nr_links)
		on_exit(exit_at_once, NULL);
	list_for_each_entry(link, &links, member) {
		if (link->call)
			remote_call_end(link->call, refuse_call(link->call));
		link_abandon_requests(link);
	}
}

void ceph_stop(struct sched *sched)
{
	static struct timer patience = { .fire = give_up };

	sched_timer(sched, &patience, STOP_PATIENCE);
}
