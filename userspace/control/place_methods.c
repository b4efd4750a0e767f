// SPDX-License-Identifier: GPL-2.0
/* Pools, namespaces, and the listing of what is in them. */
#include <stdlib.h>

#include "control/describe.h"
#include "control/methods.h"
#include "control/pager.h"
#include "image/place.h"
#include "image/spec.h"

static const char *call_place(const struct call *call)
{
	return json_get_string(call->params, "pool");
}

struct lister {
	struct call *call;
	struct catalog *catalog;
	struct task task;
	json_object *rows; /* the call's result owns it */
	char after[NAME_MAX_BYTES + 1];
	struct snapshot_pager snapshots; /* of that image */
};

static void add_family(struct lister *lister, const struct image_info *info)
{
	describe_row(lister->rows, info);
	pager_start(&lister->snapshots, info);
	pager_fill(&lister->snapshots, lister->rows);
}

static bool add_rows(void *arg, const struct image_info *info)
{
	struct lister *lister = arg;
	const char *cursor = info->name;

	if (info->trashed)
		cursor = json_get_string(describe_trashed(lister->rows, info),
					 "id");
	else if (json_get_bool(lister->call->params, "long"))
		add_family(lister, info);
	else
		json_append_string(lister->rows, info->name);
	name_copy(lister->after, cursor);
	return json_object_array_length(lister->rows) < PAGE_ROWS;
}

static void list_page(struct task *task)
{
	struct lister *lister = container_of(task, struct lister, task);
	struct call *call = lister->call;
	bool more = pager_has_more(&lister->snapshots);
	int err = 0;

	lister->rows = json_object_new_array();
	json_set(call->result, "images", lister->rows);
	if (more)
		pager_fill(&lister->snapshots, lister->rows);
	else
		err = (json_get_bool(call->params, "trash") ?
			       catalog_list_trash :
			       catalog_list)(lister->catalog, call_place(call),
					     lister->after, add_rows, lister,
					     &call->error);
	more |= json_object_array_length(lister->rows) >= PAGE_ROWS;
	if (more && call_send_page(call, task))
		return;
	/* Another call can go on only after an image. */
	while (pager_fill(&lister->snapshots, lister->rows))
		;
	json_set_bool(call->result, "more", more);
	free(lister);
	call_finish(call, err);
}

static void list(struct call *call, void *context)
{
	struct lister *lister = xzalloc(sizeof(*lister));

	lister->call = call;
	lister->catalog = served_catalog(context);
	lister->task.run = list_page;
	lister->snapshots.describe = describe_row;
	name_copy(lister->after, json_get_string(call->params, "after") ?: "");
	list_page(&lister->task);
}

struct tally {
	u64 count, bytes, snapshots;
};

static bool count_image(void *arg, const struct image_info *info)
{
	struct tally *tally = arg;

	tally->count++;
	if (__builtin_add_overflow(tally->bytes, info->size, &tally->bytes))
		tally->bytes = UINT64_MAX;
	while ((info = image_next_snapshot(info, true)))
		tally->snapshots++;
	return true;
}

static void set_tally(struct call *call, const char *key,
		      const struct tally *tally)
{
	json_object *object = json_object_new_object();

	json_set_u64(object, "count", tally->count);
	json_set_u64(object, "provisioned_bytes", tally->bytes);
	json_set_u64(object, "snap_count", tally->snapshots);
	json_set(call->result, key, object);
}

static void stats(struct call *call, void *context)
{
	struct catalog *catalog = served_catalog(context);
	struct tally images = { 0 }, trash = { 0 };
	int err = catalog_list(catalog, call_place(call), NULL, count_image,
			       &images, &call->error);

	err = err   ?:
		      catalog_list_trash(catalog, call_place(call), NULL,
					 count_image, &trash, &call->error);
	set_tally(call, "images", &images);
	set_tally(call, "trash", &trash);
	call_finish(call, err);
}

static void list_pools(struct call *call, void *context)
{
	catalog_for_each_pool(served_catalog(context), json_append_string,
			      call_names(call));
	call_finish(call, 0);
}

static void list_namespaces(struct call *call, void *context)
{
	call_finish(call, pool_for_each_namespace(
				  served_catalog(context), call_place(call),
				  json_append_string, call_names(call),
				  &call->error));
}

static void create_namespace(struct call *call, void *context)
{
	namespace_create(served_catalog(context), call_place(call),
			 &call->error, call_done, call);
}

static void remove_place(struct call *call, void *context)
{
	place_remove(served_catalog(context), call_place(call), &call->error,
		     call_done, call);
}

const struct method place_methods[] = {
	{ "urbd.image.List", list,
	  PARAMS(PLACE_PARAM, { "after", PARAM_STRING, false },
		 { "long", PARAM_BOOL, false },
		 { "trash", PARAM_BOOL, false }) },
	{ "urbd.namespace.Create", create_namespace, PARAMS(PLACE_PARAM) },
	{ "urbd.namespace.List", list_namespaces, PARAMS(PLACE_PARAM) },
	{ "urbd.pool.List", list_pools, NULL },
	{ "urbd.pool.Remove", remove_place, PARAMS(PLACE_PARAM) },
	{ "urbd.pool.Stats", stats, PARAMS(PLACE_PARAM) },
	{ 0 },
};
