// SPDX-License-Identifier: GPL-2.0
/* The stores' figures, and waiting until they are exact. */
#include <stdlib.h>
#include <uuid.h>

#include "control/methods.h"

/* After this the figures are given as they stand, with "reclaiming". */
#define SETTLE_LIMIT (10 * SEC)
#define SETTLE_PAUSE (2 * MSEC)

struct settling {
	struct call *call; /* NULL once it is answered */
	struct served *served;
	answer_fn *answer;
	struct timer limit;
	struct timer again;
};

static void waited_enough(struct timer *timer)
{
	struct settling *settling = container_of(timer, struct settling, limit);

	settling->answer(settling->call, settling->served);
	settling->call = NULL;
}

/* A store that cannot settle has failed, and its figures still matter. */
static void settled(void *arg, int err)
{
	struct settling *settling = arg;

	if (!err && settling->call &&
	    catalog_reaping(settling->served->catalog) &&
	    !call_abandoned(settling->call)) {
		/* The store itself may have nothing to wait for. */
		sched_timer(settling->served->sched, &settling->again,
			    SETTLE_PAUSE);
		return;
	}
	timer_cancel(&settling->limit);
	if (settling->call)
		settling->answer(settling->call, settling->served);
	free(settling);
}

static void settle_again(struct timer *timer)
{
	struct settling *settling = container_of(timer, struct settling, again);

	array_settle(settling->served->array, true, settled, settling);
}

void call_settled(struct call *call, struct served *served, answer_fn *answer)
{
	struct settling *settling = xzalloc(sizeof(*settling));

	settling->call = call;
	settling->served = served;
	settling->answer = answer;
	settling->limit.fire = waited_enough;
	settling->again.fire = settle_again;
	sched_timer(served->sched, &settling->limit, SETTLE_LIMIT);
	settle_again(&settling->again);
}

static void refreshed(void *arg, int err)
{
	struct settling *settling = arg;

	settling->answer(settling->call, settling->served);
	free(settling);
}

void call_refreshed(struct call *call, struct served *served, answer_fn *answer)
{
	struct settling *settling = xzalloc(sizeof(*settling));

	settling->call = call;
	settling->served = served;
	settling->answer = answer;
	array_refresh(served->array, refreshed, settling);
}

static json_object *describe_side(const struct kv_place *place)
{
	json_object *side = json_object_new_object();

	json_set_u64(side, "total_bytes", place->total);
	json_set_u64(side, "used_bytes", place->used);
	json_set_u64(side, "spilled_bytes", place->spilled);
	return side;
}

void describe_space(json_object *object, const struct store_stats *stats)
{
	char uuid[UUID_STR_LEN];

	uuid_unparse_lower(stats->uuid, uuid);
	json_set_string(object, "uuid", uuid);
	json_set_u64(object, "total_bytes", stats->total);
	json_set_u64(object, "used_bytes", stats->total - stats->avail);
	json_set_u64(object, "avail_bytes", stats->avail);
	json_set_u64(object, "data_bytes", stats->data);
	json_set_u64(object, "metadata_bytes", stats->metadata);
	json_set_u64(object, "metadata_used_bytes", stats->metadata_used);
	json_set_u64(object, "reserve_bytes", stats->reserve);
	json_set_u64(object, "thick_bytes", stats->pledged);
	json_set_u64(object, "lifetime_written_bytes",
		     stats->lifetime.figures[LIFETIME_BYTES_WRITTEN]);
	json_set_u64(object, "lifetime_changed_pages",
		     stats->lifetime.figures[LIFETIME_PAGES_CHANGED]);
	for_each_side(place)
		if (stats->kv.places[place].total)
			json_set(object, place_name(place),
				 describe_side(&stats->kv.places[place]));
}

static void answer_space(struct call *call, struct served *served)
{
	struct store_stats stats;

	array_stats(served->array, &stats);
	describe_space(call->result, &stats);
	json_set_bool(call->result, "reclaiming",
		      stats.reclaiming || catalog_reaping(served->catalog));
	call_finish(call, 0);
}

static void space(struct call *call, void *context)
{
	call_settled(call, context, answer_space);
}

const struct method store_methods[] = {
	{ "urbd.store.Space", space, NULL },
	{ 0 },
};
