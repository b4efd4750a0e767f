// SPDX-License-Identifier: GPL-2.0
/*
 * Stages in Ceph, for copies and imports. One is an image with a passing name,
 * which its commit changes to the real one. It is removed if its client goes
 * first; one that a killed daemon left goes when the copy is made again.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/text.h"
#include "control/errand.h"
#include "image/features.h"
#include "image/proxy.h"
#include "image/spec.h"

struct stage {
	struct list link;
	struct task hangup;
	struct remote *remote;
	struct spec future;
	bool may_exist;
	bool ending;
	struct remote_call removal;
	struct error error;
};

static struct list stages = { &stages, &stages };

static struct stage *find_stage(const char *address, const char *connection)
{
	const size_t len = strcspn(address, "@");
	struct stage *stage;

	list_for_each_entry(stage, &stages, link) {
		const struct remote *remote = stage->remote;

		if (strlen(remote->address) == len &&
		    !strncmp(remote->address, address, len) &&
		    !strcmp(remote->connection ?: "", connection ?: ""))
			break;
	}
	return stage;
}

static void removed(struct remote_call *call, int err)
{
	struct stage *stage = container_of(call, struct stage, removal);

	if (err && err != -ENOENT)
		report(REPORT_WARNING, "the unfinished copy '%s' remains: %s",
		       stage->remote->address, stage->error.text);
	list_del(&stage->link);
	remote_free(stage->remote);
	free(stage);
}

static void end_stage(struct task *task)
{
	struct stage *stage = container_of(task, struct stage, hangup);

	stage->ending = true;
	stage->removal = (struct remote_call){ .verb = REMOTE_REMOVE,
					       .error = &stage->error,
					       .done = removed };
	if (stage->may_exist)
		remote_call(stage->remote, &stage->removal);
	else
		removed(&stage->removal, 0);
}

static void stage_opened(struct errand *errand)
{
	const struct stage *stage = errand->context;

	json_set_string(errand->call->result, "spec", stage->remote->address);
	errand_succeed(errand);
}

static void open_stage(struct errand *errand)
{
	const struct stage *stage = errand->context;

	errand_ask_of(errand, stage->remote, ASK(REMOTE_OPEN), stage_opened);
}

static void make_stage(struct errand *errand)
{
	struct stage *stage = errand->context;
	struct remote_call request = ASK(REMOTE_CREATE);

	request.key = json_get_string(errand->call->params, "data_pool");
	stage->may_exist = true;
	errand_ask_of(errand, stage->remote, request, open_stage);
}

static void clear_place(struct errand *errand)
{
	const struct stage *stage = errand->context;

	if (!errand->err) {
		errand_end(errand,
			   fail(&errand->error, -EEXIST,
				"image '%s' already exists", errand->address));
		return;
	}
	errand->tolerated = -ENOENT;
	errand_ask_of(errand, stage->remote, ASK(REMOTE_REMOVE), make_stage);
}

/* No other store's daemon uses the same name. */
static char *passing_address(const struct errand *errand, struct spec spec)
{
	const u8 *store = catalog_store_uuid(errand->served->catalog);
	const u64 hash = XXH3_64bits_withSeed(spec.image, strlen(spec.image),
					      XXH3_64bits(store, 16));

	snprintf(spec.image, sizeof(spec.image), "urbd-partial.%016llx", hash);
	return spec_text(&spec);
}

static int read_shape(struct errand *errand, struct remote_info *info)
{
	json_object *params = errand->call->params;
	const u64 count = json_get_u64(params, "stripe_count");
	const char *fault;

	*info = (struct remote_info){
		.size = json_get_u64(params, "size"),
		.layout = { MIN(json_get_u64(params, "order"), UINT32_MAX),
			    MIN(json_get_u64(params, "stripe_unit"),
				UINT32_MAX),
			    count <= UINT32_MAX ? count : 0 },
		.features = json_get_u64(params, "features"),
	};
	fault = urbd_layout_check(&info->layout);
	if (strchr(errand->address, '@') || json_get(params, "parent"))
		fault = "a copy in Ceph is an image with no parent";
	if (fault)
		return fail(&errand->error, -EINVAL, "%s", fault);
	return features_check(info->features, &errand->error);
}

static void begin_stage(struct errand *errand, const char *address,
			const struct spec *future)
{
	const struct remote_options options = { .address = address,
						.connection =
							errand->connection };
	struct stage *stage = xzalloc(sizeof(*stage));
	int err;

	stage->hangup.run = end_stage;
	stage->remote = remote_new(errand->served->sched, &options);
	stage->future = *future;
	list_add_tail(&stages, &stage->link);
	call_at_hangup(errand->call, &stage->hangup);
	errand->context = stage;
	err = read_shape(errand, &stage->remote->info);
	errand->tolerated = -ENOENT;
	if (err)
		errand_end(errand, err);
	else
		errand_ask(errand, ASK(REMOTE_DESCRIBE), clear_place);
}

static void reserve_name(struct errand *errand)
{
	const struct stage *other;
	struct spec future;
	char *address;

	spec_parse(errand->address, NULL, &future, &errand->error);
	address = passing_address(errand, future);
	other = find_stage(address, errand->connection);
	if (!other)
		begin_stage(errand, address, &future);
	else if (other->ending)
		errand_pause(errand, reserve_name);
	else
		errand_end(errand, fail(&errand->error, -EBUSY,
					"another copy to '%s' is under way",
					errand->address));
	free(address);
}

static void create(struct call *call, void *served)
{
	errand_start(call, served, reserve_name);
}

/* Gives the stage, or NULL after it has ended the errand. */
static struct stage *stage_of(struct errand *errand)
{
	struct stage *stage = find_stage(errand->address, errand->connection);

	if (stage && !stage->ending && stage->remote->open)
		return stage;
	errand_end(errand, refuse_for_ceph(&errand->error));
	return NULL;
}

static void ask_stage(struct errand *errand, struct remote_call request,
		      errand_fn *next)
{
	const struct stage *stage = stage_of(errand);

	if (stage)
		errand_ask_of(errand, stage->remote, request, next);
}

/* The data comes through the proxy, which hears of the size from Ceph. */
static void await_size(struct errand *errand)
{
	const struct stage *stage = stage_of(errand);
	const struct image_info *proxy;

	if (!stage)
		return;
	proxy = proxy_find(errand->served->catalog,
			   stage->remote->info.identity);
	if (proxy && proxy->size != stage->remote->info.size)
		errand_pause(errand, await_size);
	else
		errand_succeed(errand);
}

static void resize_stage(struct errand *errand)
{
	struct remote_call request = ASK(REMOTE_RESIZE);

	request.end = json_get_u64(errand->call->params, "size");
	ask_stage(errand, request, await_size);
}

static void resize(struct call *call, void *served)
{
	errand_start(call, served, resize_stage);
}

static void ask_about_snapshot(struct errand *errand, enum remote_verb verb)
{
	const char *at = strchrnul(errand->address, '@');
	struct remote_call request = ASK(verb);

	request.snap = at + !!*at;
	ask_stage(errand, request, errand_succeed);
}

static void snapshot_stage(struct errand *errand)
{
	ask_about_snapshot(errand, REMOTE_CREATE_SNAP);
}

static void snapshot(struct call *call, void *served)
{
	errand_start(call, served, snapshot_stage);
}

static void protect_in_stage(struct errand *errand)
{
	if (json_get_bool(errand->call->params, "protect"))
		ask_about_snapshot(errand, REMOTE_PROTECT_SNAP);
	else
		errand_end(errand, refuse_for_ceph(&errand->error));
}

static void protect(struct call *call, void *served)
{
	errand_start(call, served, protect_in_stage);
}

static void annotate_stage(struct errand *errand)
{
	struct remote_call request = ASK(REMOTE_SET_META);

	request.key = json_get_string(errand->call->params, "key");
	request.value = json_get_string(errand->call->params, "value");
	ask_stage(errand, request, errand_succeed);
}

static void set_metadata(struct call *call, void *served)
{
	errand_start(call, served, annotate_stage);
}

static void renamed(struct errand *errand)
{
	struct stage *stage = find_stage(errand->address, errand->connection);

	if (stage)
		stage->may_exist = false;
	errand_succeed(errand);
}

/* Once the proxy has gone, so has its lock, and nobody finds its old name. */
static void rename_stage(struct errand *errand)
{
	const struct stage *stage = stage_of(errand);
	struct remote_call request = ASK(REMOTE_RENAME);

	if (!stage)
		return;
	request.key = stage->future.image;
	if (proxy_find(errand->served->catalog, stage->remote->info.identity))
		errand_pause(errand, rename_stage);
	else
		errand_ask_of(errand, stage->remote, request, renamed);
}

static void commit(struct call *call, void *served)
{
	errand_start(call, served, rename_stage);
}

const struct method ceph_stage_methods[] = {
	CEPH_TWIN("urbd.image.Resize", resize),
	CEPH_TWIN("urbd.metadata.Set", set_metadata),
	CEPH_TWIN("urbd.snap.Create", snapshot),
	CEPH_TWIN("urbd.snap.Protect", protect),
	CEPH_TWIN("urbd.stage.Commit", commit),
	CEPH_TWIN("urbd.stage.Create", create),
	{ 0 },
};
