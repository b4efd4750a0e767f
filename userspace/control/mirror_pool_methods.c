// SPDX-License-Identifier: GPL-2.0
/* What mirrored images share: pools and peers. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "control/methods.h"
#include "image/private.h"
#include "image/replica.h"
#include "mirror/history.h"
#include "mirror/peer.h"
#include "mirror/status.h"

/* A page is built on the I/O thread, so it must be short. */
#define PAGE_ROWS 100

/* A change of a peer, which every mirrored image may have to follow. */
struct peering {
	struct call *call;
	struct mirrors *mirrors;
};

static struct peering *expect(struct call *call, const struct served *served)
{
	struct peering *peering = xzalloc(sizeof(*peering));

	*peering = (struct peering){ call, served->mirrors };
	return peering;
}

static void changed(void *arg, int err)
{
	struct peering *peering = arg;

	mirrors_follow(peering->mirrors, NULL);
	call_finish(peering->call, err);
	free(peering);
}

/* A namespace is mirrored whenever its pool is, so it only has to be there. */
static int check_namespace(const struct catalog *catalog, const char *name,
			   struct error *error)
{
	const struct pool *pool;
	struct spec place;

	return place_parse(name, &place, error) ?:
		       catalog_pool(catalog, place.pool, place.namespace, &pool, error) ?:
		       pool_check_mirrored(catalog, place.pool, NULL, error);
}

static void enable(struct call *call, void *served)
{
	if (strchr(call_string(call, "pool"), '/') &&
	    !call_string(call, "site_name"))
		call_finish(call, check_namespace(served_catalog(served),
						  call_string(call, "pool"),
						  &call->error));
	else
		pool_enable_mirroring(served_catalog(served),
				      call_string(call, "pool"),
				      call_string(call, "site_name"),
				      &call->error, call_done, call);
}

static void disable(struct call *call, void *served)
{
	pool_disable_mirroring(served_catalog(served),
			       call_string(call, "pool"), &call->error,
			       call_done, call);
}

static void describe_pool(struct call *call, const struct catalog *catalog,
			  u64 pool)
{
	json_object *peers = json_object_new_array();
	char store[UUID_STR_LEN];
	const struct note *note;

	uuid_unparse_lower(catalog_store_uuid(catalog), store);
	json_set_string(call->result, "store", store);
	json_set_string(call->result, "site_name",
			pool_site_name(catalog, pool));
	for_each_note(note, catalog, peers_shelf(pool))
		json_object_array_add(peers, json_tokener_parse(note->value));
	json_set(call->result, "peers", peers);
}

static void info(struct call *call, void *served)
{
	u64 pool;
	const int err = find_mirror_pool(served_catalog(served),
					 call_string(call, "pool"), &pool,
					 &call->error);

	if (!err)
		describe_pool(call, served_catalog(served), pool);
	call_finish(call, err);
}

static void set_peer(struct call *call, void *served)
{
	const char *name = call_string(call, "peer");
	char uuid[UUID_STR_LEN];

	mirror_new_id(uuid);
	json_set_string(call->result, "uuid", name ? NULL : uuid);
	peer_change(served_catalog(served), call_string(call, "pool"),
		    name ?: uuid, !name, call->params, &call->error, changed,
		    expect(call, served));
}

static void remove_peer(struct call *call, void *served)
{
	peer_change(served_catalog(served), call_string(call, "pool"),
		    call_string(call, "peer"), false, NULL, &call->error,
		    changed, expect(call, served));
}

static int by_spec(const void *one, const void *other)
{
	return strcmp((*(struct mirrored *const *)one)->spec,
		      (*(struct mirrored *const *)other)->spec);
}

/* Those whose specs start with "prefix", a page at a time. */
static void list(struct call *call, void *context)
{
	const struct served *served = context;
	json_object *rows = json_object_new_array();
	struct mirrored **found = NULL, *image = NULL;
	size_t count = 0, room = 0, i;

	while ((image = mirrors_next(served->mirrors, image))) {
		if (!has_prefix(image->spec,
				call_string(call, "prefix") ?: "") ||
		    strcmp(image->spec, call_string(call, "after") ?: "") <= 0)
			continue;
		if (count == room) {
			room = 2 * room + PAGE_ROWS;
			found = xreallocarray((void *)found, room,
					      sizeof(void *));
		}
		found[count++] = image;
	}
	if (count)
		qsort((void *)found, count, sizeof(void *), by_spec);
	/* The next page goes on from the last row, so this must have one. */
	for (i = 0; i < count && !json_item(rows, PAGE_ROWS - 1); i++) {
		const struct image_info *head;

		if (!catalog_find(served->catalog, found[i]->spec, &head,
				  &call->error) &&
		    last_mirror_snapshot(head))
			mirror_describe(json_append(rows), found[i], head);
	}
	free((void *)found);
	json_set(call->result, "images", rows);
	json_set_bool(call->result, "more", i < count);
	call_finish(call, 0);
}

/* clang-format off */
#define PEER_PARAM(key) { #key, PARAM_STRING, false },

const struct method mirror_pool_methods[] = {
	{ "urbd.mirror.DisablePool", disable, PARAMS(PLACE_PARAM) },
	{ "urbd.mirror.EnablePool", enable,
	  PARAMS(PLACE_PARAM, { "site_name", PARAM_STRING, false }) },
	{ "urbd.mirror.List", list,
	  PARAMS({ "prefix", PARAM_STRING, false }, { "after", PARAM_STRING, false }) },
	{ "urbd.mirror.Pool", info, PARAMS(PLACE_PARAM) },
	{ "urbd.mirror.RemovePeer", remove_peer,
	  PARAMS(PLACE_PARAM, { "peer", PARAM_STRING, true }) },
	{ "urbd.mirror.SetPeer", set_peer,
	  PARAMS(PEER_KEYS(PEER_PARAM) PLACE_PARAM, { "peer", PARAM_STRING, false }) },
	{ 0 },
};
/* clang-format on */
