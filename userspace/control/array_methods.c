// SPDX-License-Identifier: GPL-2.0
/* The daemon's stores. Calls name them by UUIDs, with spaces between. */
#include <stdlib.h>

#include "array/stores.h"
#include "control/methods.h"
#include "control/vigil.h"
#include "image/place.h"
#include "image/placement.h"

static u64 stores_of(const struct served *served, const char *name)
{
	struct error error;
	u64 pool;

	return pool_id_of(served->catalog, name, &pool, &error) ?
		       0 :
		       pool_stores(served->catalog, pool);
}

struct listing {
	const struct served *served;
	json_object *pools;
	u32 id;
};

static void add_pool(void *arg, const char *name)
{
	const struct listing *listing = arg;

	if (stores_of(listing->served, name) & store_bit(listing->id))
		json_object_array_add(listing->pools,
				      json_object_new_string(name));
}

static const char *state_of(const struct store_view *view)
{
	if (view->absence)
		return "missing";
	if (view->stats.failure)
		return "failed";
	return view->leaving ? "leaving" : "up";
}

static json_object *describe_store(const struct served *served, u32 id)
{
	struct listing listing = { served, json_object_new_array(), id };
	json_object *store = json_object_new_object();
	struct store_view view;

	array_view(served->array, id, &view);
	json_set_string(store, "path", view.path);
	json_set_string(store, "state", state_of(&view));
	json_set_string(store, "reason", view.absence ?: view.stats.failure);
	describe_space(store, &view.stats);
	for_each_side(place)
		json_set_string(json_get(store, place_name(place)), "path",
				json_get(store, place_name(place)) ?
					view.stats.side_paths[place] :
					NULL);
	json_set_u64(store, "bad_reads", view.stats.bad_reads);
	json_set_u64(store, "read_retries", view.stats.read_retries);
	catalog_for_each_pool(served->catalog, add_pool, &listing);
	json_set(store, "pools", listing.pools);
	return store;
}

static void answer_list(struct call *call, struct served *served)
{
	json_object *stores = json_object_new_array();

	for_each_store(id, array_stores(served->array))
		json_object_array_add(stores, describe_store(served, id));
	json_set(call->result, "stores", stores);
	call_finish(call, 0);
}

static void list(struct call *call, void *context)
{
	if (json_get_bool(call->params, "exact"))
		call_settled(call, context, answer_list);
	else
		answer_list(call, context);
}

/* Gives 0 after it has refused the call. */
static u64 call_stores(struct call *call, const struct served *served)
{
	const char *uuids = json_get_string(call->params, "stores");
	const u64 stores = stores_named(served->array, uuids);

	if (!stores)
		call_finish(
			call,
			fail(&call->error, -ENOENT,
			     "there is no such store: see 'urbd store ls'"));
	return stores;
}

static void grow(struct call *call, void *context)
{
	const struct served *served = context;
	const u64 stores = call_stores(call, served);

	if (stores)
		array_grow(served->array, __builtin_ctzll(stores),
			   json_get_u64(call->params, "size"), &call->error,
			   call_done, call);
}

static void add(struct call *call, void *context)
{
	const struct served *served = context;
	const char *path = json_get_string(call->params, "path");

	if (*path == '/')
		array_add(served->array, path, &call->error, call_done, call);
	else
		call_finish(call, fail(&call->error, -ENOENT,
				       "there is no folder for '%s'", path));
}

struct removal {
	struct vigil vigil;
	struct served *served;
	u32 id;
	int err;
};

static int look_at_removal(struct vigil *vigil, u32 *percent)
{
	const struct removal *removal =
		container_of(vigil, struct removal, vigil);

	return array_removal(removal->served->array, percent,
			     &vigil->call->error);
}

static void end_removal(struct vigil *vigil, int err)
{
	call_finish(vigil->call, err);
	free(container_of(vigil, struct removal, vigil));
}

static void removal_begun(void *arg, int err)
{
	struct removal *removal = arg;

	if (err)
		end_removal(&removal->vigil, err);
	else
		vigil_start(&removal->vigil, 0);
}

static void check_pool(void *arg, const char *name)
{
	struct removal *removal = arg;

	if (stores_of(removal->served, name) == store_bit(removal->id))
		removal->err = fail(
			&removal->vigil.call->error, -EBUSY,
			"pool '%s' has no other store: give it one with 'urbd pool stores'",
			name);
}

static void start_removal(struct call *call, struct served *served)
{
	const u64 stores = call_stores(call, served);
	struct removal *removal;

	if (!stores)
		return;
	removal = xzalloc(sizeof(*removal));
	removal->vigil = (struct vigil){
		.call = call,
		.sched = served->sched,
		.work = "the removal",
		.resumes = true,
		.look = look_at_removal,
		.done = end_removal,
	};
	removal->served = served;
	removal->id = __builtin_ctzll(stores);
	catalog_for_each_pool(served->catalog, check_pool, removal);
	if (removal->err)
		end_removal(&removal->vigil, removal->err);
	else
		array_remove(served->array, removal->id, &call->error,
			     removal_begun, removal);
}

/* Replaced blocks must not count as data that needs room elsewhere. */
static void remove_store(struct call *call, void *context)
{
	call_settled(call, context, start_removal);
}

static void give_up(struct call *call, void *context)
{
	const struct served *served = context;
	const u64 stores = call_stores(call, served);

	if (stores)
		array_give_up(served->array, stores, &call->error, call_done,
			      call);
}

static void set_stores(struct call *call, void *context)
{
	const struct served *served = context;
	const char *uuids = json_get_string(call->params, "stores");
	u64 pool;
	const int err = pool_id_of(served->catalog,
				   json_get_string(call->params, "pool"), &pool,
				   &call->error);

	if (err || (!uuids && pool_stores(served->catalog, pool) == ALL_STORES))
		call_finish(call, err);
	else if (!uuids || call_stores(call, served))
		pool_set_stores(served->catalog, pool, uuids, &call->error,
				call_done, call);
}

#define STORES_PARAM(required)                   \
	{                                        \
		"stores", PARAM_STRING, required \
	}

const struct method array_methods[] = {
	{ "urbd.pool.SetStores", set_stores,
	  PARAMS({ "pool", PARAM_STRING, true }, STORES_PARAM(false)) },
	{ "urbd.store.Add", add, PARAMS({ "path", PARAM_STRING, true }) },
	{ "urbd.store.GiveUp", give_up, PARAMS(STORES_PARAM(true)) },
	{ "urbd.store.Grow", grow,
	  PARAMS(STORES_PARAM(true), { "size", PARAM_U64, false }) },
	{ "urbd.store.List", list, PARAMS({ "exact", PARAM_BOOL, false }) },
	{ "urbd.store.Remove", remove_store, PARAMS(STORES_PARAM(true)) },
	{ 0 },
};
