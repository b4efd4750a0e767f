// SPDX-License-Identifier: GPL-2.0
/* Compacting the metadata. It goes on by itself if the client leaves. */
#include <stdlib.h>

#include "control/methods.h"
#include "control/vigil.h"

struct compact_call {
	struct vigil vigil;
	struct served *served;
	struct kv_stats before;
};

static void finish(struct vigil *vigil, int err)
{
	call_finish(vigil->call, err);
	free(container_of(vigil, struct compact_call, vigil));
}

static int look(struct vigil *vigil, u32 *percent)
{
	const struct compact_call *compact =
		container_of(vigil, struct compact_call, vigil);
	struct error *error = &vigil->call->error;
	struct store_stats stats;
	u64 read;

	array_stats(compact->served->array, &stats);
	if (stats.failure)
		return fail(error, -EIO, "%s", stats.failure);
	if (stats.kv.stopped)
		return fail(
			error, -EIO,
			"the metadata can no longer be written; stop urbdd and run 'urbd store check'");
	read = stats.kv.bytes_read - compact->before.bytes_read;
	*percent = MIN(100 * read / (compact->before.table_bytes + MiB), 99);
	return stats.kv.compacting ? -EINPROGRESS : 0;
}

/* An error has failed the store, which the figures show. */
static void started(void *arg, int err)
{
	vigil_start(&((struct compact_call *)arg)->vigil, 0);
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

	compact->served = context;
	compact->vigil = (struct vigil){
		.call = call,
		.sched = compact->served->sched,
		.work = "the compaction",
		.look = look,
		.done = finish,
	};
	array_settle(compact->served->array, false, settled, compact);
}

const struct method compact_methods[] = {
	{ "urbd.store.Compact", start, NULL },
	{ 0 },
};
