// SPDX-License-Identifier: GPL-2.0
/* The methods that read and map Ceph images. See CEPH_TWIN. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "control/cache_methods.h"
#include "control/extents.h"
#include "image/proxy.h"

static void adopt_answer(struct errand *errand)
{
	json_object_object_foreach(errand->request.json, key, value)
		json_set(errand->call->result, key, json_object_get(value));
}

static void pass_on_answer(struct errand *errand)
{
	adopt_answer(errand);
	errand_succeed(errand);
}

static void ask_for_list(struct errand *errand)
{
	json_object *params = errand->call->params;
	struct remote_call request = ASK(REMOTE_LIST);

	request.key = json_get_string(params, "after");
	request.detailed = json_get_bool(params, "long");
	errand_ask(errand, request, pass_on_answer);
}

static void list(struct call *call, void *served)
{
	errand_start(call, served, ask_for_list);
}

static int check_description(struct errand *errand)
{
	return errand_check_pin(
		errand, json_get_string(errand->request.json, "identity"));
}

static void add_cache_state(struct errand *errand)
{
	json_object *image = errand->call->result;
	const struct cached *cached = cached_find(
		errand->served->catalog, json_get_string(image, "identity"));
	const char *host = json_get_string(image, "cached_on");

	if (cached && cached->cache)
		json_set(image, "persistent_cache", describe_cache(cached));
	else if (host)
		json_set(image, "persistent_cache", json_object_new_object());
	json_set_string(json_get(image, "persistent_cache"), "host", host);
}

static void described(struct errand *errand)
{
	adopt_answer(errand);
	add_cache_state(errand);
	errand_end(errand, check_description(errand));
}

static void describe(struct errand *errand)
{
	errand_ask(errand, ASK(REMOTE_DESCRIBE), described);
}

static void get(struct call *call, void *served)
{
	errand_start(call, served, describe);
}

static void view_described(struct errand *errand)
{
	adopt_answer(errand);
	json_set_string(errand->call->result, "spec", errand->address);
	errand_succeed(errand);
}

static void describe_view(struct errand *errand)
{
	errand_ask(errand, ASK(REMOTE_DESCRIBE), view_described);
}

/* As in rbd, it is the image itself: nothing is added to the cluster. */
static void open_view(struct call *call, void *served)
{
	errand_start(call, served, describe_view);
}

static void changes_found(struct errand *errand)
{
	const struct remote_call *found = &errand->request;
	struct extent_page *page = xzalloc(sizeof(*page));
	json_object *result = errand->call->result;
	u64 next = found->end;

	for (size_t i = 0; i < found->count && next == found->end; i++) {
		const struct diff_extent extent = {
			.offset = found->extents[i].offset,
			.length = found->extents[i].length,
			.exists = found->extents[i].exists,
		};

		if (!extent_page_add(page, &extent))
			next = extent.offset;
	}
	json_set_string(result, "extents", page->text);
	if (next < json_get_u64(result, "size"))
		json_set_u64(result, "next", next);
	free(page);
	errand_succeed(errand);
}

static u64 snapshot_id(json_object *image, const char *name)
{
	json_object *each;

	json_for_each(each, json_get(image, "snapshots")) {
		if (name && !strcmp(json_get_string(each, "name"), name))
			return json_get_u64(each, "id");
	}
	return 0;
}

/* All pages of a diff must be between the same two states. */
static int check_ends(struct errand *errand)
{
	json_object *params = errand->call->params,
		    *image = errand->request.json;
	const char *from = json_get_string(params, "from_snap");
	const char *before = json_get_string(params, "ends");
	const u64 id = snapshot_id(image, from);
	char *ends =
		format_text("%s %llu %llu", json_get_string(image, "identity"),
			    json_get_u64(image, "size"), id);
	const bool moved = (before && strcmp(before, ends) != 0) ||
			   (json_get_u64(params, "from_id") ?: id) != id;

	json_set_string(errand->call->result, "ends", ends);
	free(ends);
	if (moved)
		return fail(
			&errand->error, -ESTALE,
			"'%s' was resized or replaced meanwhile, or the snapshot to start from was: try again",
			errand->address);
	if (from && !id)
		return fail(&errand->error, -ENOENT,
			    "image '%s' has no snapshot '%s'", errand->address,
			    from);
	return 0;
}

static void find_changes(struct errand *errand)
{
	json_object *params = errand->call->params;
	struct remote_call request = ASK(REMOTE_CHANGES);

	request.snap = json_get_string(params, "from_snap");
	request.offset = json_get_u64(params, "offset");
	request.end = json_get_u64(errand->call->result, "size");
	errand_ask(errand, request, changes_found);
}

static void diff_described(struct errand *errand)
{
	static const char *const shape[] = { "size", "order", "stripe_unit",
					     "stripe_count" };
	const int err = check_description(errand) ?: check_ends(errand);

	for (size_t i = 0; i < ARRAY_SIZE(shape); i++)
		json_set_u64(errand->call->result, shape[i],
			     json_get_u64(errand->request.json, shape[i]));
	if (err)
		errand_end(errand, err);
	else /* The cluster cannot tell what a cache has changed. */
		errand_flush_cache(errand, errand->remote->info.identity,
				   find_changes);
}

static void diff_opened(struct errand *errand)
{
	errand_ask(errand, ASK(REMOTE_DESCRIBE), diff_described);
}

static void open_for_diff(struct errand *errand)
{
	json_object *params = errand->call->params;

	if (json_get_bool(params, "whole_object") ||
	    json_get_bool(params, "without_parent"))
		errand_end(
			errand,
			fail(&errand->error, -EOPNOTSUPP,
			     "urbd has no such diff of a Ceph image: use rbd"));
	else
		errand_ask(errand, ASK(REMOTE_OPEN), diff_opened);
}

static void get_diff(struct call *call, void *served)
{
	errand_start(call, served, open_for_diff);
}

static void metadata_read(struct errand *errand)
{
	const char *key = json_get_string(errand->call->params, "key");
	json_object *pairs = errand->request.json,
		    *result = errand->call->result;

	if (key)
		json_set_string(result, "value", json_get_string(pairs, key));
	else
		json_set(result, "metadata", json_object_get(pairs));
	errand_end(errand, !key || json_get(pairs, key) ?
				   0 :
				   fail(&errand->error, -ENOENT,
					"'%s' has no metadata '%s'",
					errand->address, key));
}

static void read_metadata(struct errand *errand)
{
	errand_ask(errand, ASK(REMOTE_GET_META), metadata_read);
}

static void open_for_metadata(struct errand *errand)
{
	errand_ask(errand, ASK(REMOTE_OPEN), read_metadata);
}

static void get_metadata(struct call *call, void *served)
{
	errand_start(call, served, open_for_metadata);
}

static void map_proxy(struct errand *errand)
{
	struct hold *hold = errand->hold;
	struct call *call;

	errand->hold = NULL;
	call = errand_leave(errand);
	json_set_string(call->params, "spec", hold_spec(hold));
	call_restart(call);
	hold_free(hold);
}

static void hold_to_map(struct errand *errand)
{
	errand_hold(errand, map_proxy);
}

static void map(struct call *call, void *served)
{
	errand_start(call, served, hold_to_map);
}

struct loan {
	struct task hangup;
	struct hold *hold;
};

static void end_loan(struct task *task)
{
	struct loan *loan = container_of(task, struct loan, hangup);

	hold_free(loan->hold);
	free(loan);
}

static void lend_proxy(struct errand *errand)
{
	json_object *whereabouts = proxy_whereabouts(hold_info(errand->hold));
	struct loan *loan = xzalloc(sizeof(*loan));

	*loan = (struct loan){ { .run = end_loan }, errand->hold };
	errand->hold = NULL;
	json_set_string(errand->call->result, "spec", hold_spec(loan->hold));
	call_at_hangup(errand->call, &loan->hangup);
	errand_end(errand,
		   errand_check_pin(errand,
				    json_get_string(whereabouts, "identity") ?:
					    ""));
}

static void hold_to_lend(struct errand *errand)
{
	errand_hold(errand, lend_proxy);
}

/*
 * An NBD export's name cannot choose a cluster. This gives a name for the image
 * in the caller's, which lasts until the caller hangs up.
 */
static void lend(struct call *call, void *served)
{
	errand_start(call, served, hold_to_lend);
}

const struct method ceph_methods[] = {
	CEPH_TWIN("urbd.device.Map", map),
	CEPH_TWIN("urbd.image.Diff", get_diff),
	CEPH_TWIN("urbd.image.Get", get),
	CEPH_TWIN("urbd.image.List", list),
	CEPH_TWIN("urbd.metadata.Get", get_metadata),
	CEPH_TWIN("urbd.metadata.List", get_metadata),
	CEPH_TWIN("urbd.nbd.Map", map),
	CEPH_TWIN("urbd.snap.List", get),
	CEPH_TWIN("urbd.view.Open", open_view),
	{ "urbd.ceph.Lend", lend, PARAMS(SPEC_PARAM) },
	{ 0 },
};
