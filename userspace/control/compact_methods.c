// SPDX-License-Identifier: GPL-2.0
/* Compacting the metadata. It goes on by itself if the client leaves. */
#include <stdlib.h>

#include "control/methods.h"

#define POLL_INTERVAL (20 * MSEC)

struct compact_call {
	struct call *call;
	struct served *served;
	struct kv_stats before;
	struct timer poll;
	u32 percent;
};

static void finish(struct compact_call *compact, int err)
{
	call_finish(compact->call, err);
	free(compact);
}

static void show_progress(struct compact_call *compact,
			  const struct kv_stats *now)
{
	const u64 read = now->bytes_read - compact->before.bytes_read;
	const u32 percent =
		MIN(100 * read / (compact->before.table_bytes + MiB), 99);

	if (percent > compact->percent)
		call_percent(compact->call, compact->percent = percent);
}

static void poll_end(struct timer *timer)
{
	struct compact_call *compact =
		container_of(timer, struct compact_call, poll);
	struct call *call = compact->call;
	struct store_stats stats;

	array_stats(compact->served->array, &stats);
	if (stats.failure) {
		finish(compact, fail(&call->error, -EIO, "%s", stats.failure));
	} else if (stats.kv.stopped) {
		finish(compact,
		       fail(&call->error, -EIO,
			    "the metadata can no longer be written; stop urbdd and run 'urbd store check'"));
	} else if (!stats.kv.compacting) {
		finish(compact, 0);
	} else if (call_abandoned(call)) {
		finish(compact, fail(&call->error, -EINTR,
				     "the compaction was interrupted"));
	} else {
		show_progress(compact, &stats.kv);
		sched_timer(compact->served->sched, timer, POLL_INTERVAL);
	}
}

/* An error has failed the store, which the figures show. */
static void started(void *arg, int err)
{
	poll_end(&((struct compact_call *)arg)->poll);
}

static void settled(void *arg, int err)
{
	struct compact_call *compact = arg;
	struct store_stats stats;

	array_stats(compact->served->array, &stats);
	compact->before = stats.kv;
	array_compact(compact->served->array, started, compact);
}

static void start(struct call *call, void *context)
{
	struct compact_call *compact = xzalloc(sizeof(*compact));

	compact->call = call;
	compact->served = context;
	compact->poll.fire = poll_end;
	array_settle(compact->served->array, false, settled, compact);
}

const struct method compact_methods[] = {
	{ "urbd.store.Compact", start, NULL },
	{ 0 },
};
