// SPDX-License-Identifier: GPL-2.0
/*
 * Ceph has no stages. A first copy has a passing name until it is whole. Later
 * ones write the head in place, so one that was cut short is first rolled back.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/mirror/ceph_flow.h"
#include "cli/mirror/ceph_site.h"
#include "cli/mirror/ceph_steps.h"
#include "image/features.h"
#include "image/replica.h"
#include "remote/ceph/ceph.h"

/*
 * All sites share it, so that whichever takes an image fences the one before.
 */
static const u8 custodian[16] = "urbd mirror site";

static int read_state(struct ceph_site *ceph)
{
	const struct remote_info *info = &ceph->image.session.info;
	struct mirror_state *state = &ceph->site.state;
	json_object *mark = ceph->image.mark;

	state->role = ROLE_UNMIRRORED;
	if (!take_mirror_id(state->id, json_get_string(mark, "global_id")))
		return 0;
	state->role =
		json_get_bool(mark, "primary") ? ROLE_PRIMARY : ROLE_REPLICA;
	state->resync = json_get_bool(mark, "resync");
	state->shape = (struct mirror_shape){
		.order = info->layout.order,
		.stripe_unit = info->layout.stripe_unit,
		.stripe_count = info->layout.stripe_count,
		.features = info->features & FEATURES_SUPPORTED,
	};
	return ceph_site_read_snapshots(ceph);
}

/* Whoever has the cluster's keys can take the feature away, and write. */
static int find_changes(struct ceph_site *ceph)
{
	struct mirror_state *state = &ceph->site.state;
	const u64 size = ceph->image.session.info.size;
	int err = 0;

	if (state->role != ROLE_REPLICA || ceph_site_is_torn(ceph))
		return 0;
	state->changed = !state->count || size != state->shape.size;
	for (u64 at = 0; at < size && !state->changed && !err;) {
		struct remote_call diff = { .snap = state_last(state),
					    .offset = at,
					    .end = size };

		err = ceph_site_call(ceph, ceph_changes, &diff);
		state->changed = diff.count;
		free(diff.extents);
		at = diff.end;
	}
	return err;
}

static int open_visit(struct site *site, struct order *order)
{
	struct ceph_site *ceph = ceph_site_of(site);
	struct session *session = &ceph->image.session;
	char fsid[UUID_STR_LEN];
	int err = session_open(session, true, site->error);

	if (err && (err != -ENOENT || !session->pool))
		return err;
	rados_cluster_fsid(session->cluster, fsid, sizeof(fsid));
	snprintf(site->state.site, sizeof(site->state.site), "%s/%s", fsid,
		 session->pool_name);
	if (err)
		return 0;
	return mark_read(&ceph->image)	?:
		       read_state(ceph) ?:
					  find_changes(ceph);
}

static int snapshot(struct site *site, struct order *order)
{
	struct ceph_site *ceph = ceph_site_of(site);
	int err = ceph_site_make_writable(ceph);

	err = err ?: ceph_site_take_snapshot(ceph, site->state.id, false);
	return err ?: ceph_site_read_snapshots(ceph);
}

static void set_hold(struct ceph_site *ceph, const struct order *order)
{
	json_object *mark = ceph->image.mark, *names = json_object_new_array();

	json_append_string(names, order->base);
	json_append_string(names, *order->target ?
					  order->target :
					  state_last(&ceph->site.state));
	if (!json_object_is_type(json_get(mark, "holds"), json_type_object))
		json_set(mark, "holds", json_object_new_object());
	json_set(json_get(mark, "holds"), ceph->site.other.site, names);
}

static int hold(struct site *site, struct order *order)
{
	struct ceph_site *ceph = ceph_site_of(site);
	const struct mirror_state held = site->state;
	int err;

	set_hold(ceph, order);
	if (order->resynced)
		json_object_object_del(ceph->image.mark, "resync");
	err = mark_save(&ceph->image);
	/* The monitors take a second over two snapshot changes in a row. */
	if (!err && !ceph->received)
		err = ceph_site_prune(ceph, false);
	/* A snapshot that somebody has taken meanwhile is not held. */
	site->state = held;
	return err;
}

static int send_changes(struct site *site, struct order *order)
{
	return ceph_send(&ceph_site_of(site)->image,
			 *order->base ? order->base : NULL, order->target,
			 order->taker);
}

/* What an earlier try has left under that name is used again. */
static int start_image(struct ceph_site *ceph, const struct order *order)
{
	const struct mirror_shape *shape = &order->shape;
	struct session *session = &ceph->image.session;
	int err;

	snprintf(ceph->passing, sizeof(ceph->passing), PASSING_NAME, order->id);
	ceph->name = session->name;
	session->name = ceph->passing;
	session->info = (struct remote_info){
		.size = shape->size,
		.layout = { shape->order, shape->stripe_unit,
			    shape->stripe_count },
		.features = shape->features | FEATURES_SINGLE_WRITER,
	};
	session_close(session);
	err = ceph_site_call(ceph, ceph_create, &(struct remote_call){ 0 });
	if (err && err != -EEXIST)
		return err;
	session_close(session);
	err = session_open(session, true, ceph->site.error) ?:
		      mark_read(&ceph->image);
	if (err)
		return err;
	json_object_put(ceph->image.mark);
	ceph->image.mark = json_object_new_object();
	json_set_string(ceph->image.mark, "global_id", order->id);
	set_hold(ceph, order);
	return read_state(ceph) ?: ceph_site_prune(ceph, true);
}

static int receive(struct site *site, struct order *order)
{
	struct ceph_site *ceph = ceph_site_of(site);
	const struct mirror_state *state = &site->state;
	const bool strayed = ceph_site_is_torn(ceph) || state->changed ||
			     strcmp(order->base, state_last(state)) != 0;
	int err = state->role == ROLE_ABSENT ? start_image(ceph, order) : 0;

	if (err)
		return err;
	json_set_string(ceph->image.mark, "receiving", order->target);
	err = ceph_site_take_head(ceph);
	if (!err && !*order->base)
		err = ceph_site_resize(ceph, 0);
	else if (!err && strayed)
		err = ceph_site_roll_back(ceph, order->base);
	err = err ?: ceph_site_resize(ceph, order->shape.size);
	if (!err)
		site->taker = ceph_writer_new(&ceph->image, !*order->base);
	return err;
}

/* librbd renames through a handle of its own, which must be able to write. */
static int take_real_name(struct ceph_site *ceph)
{
	int err = marked_reopen(&ceph->image) ?: mark_lift(&ceph->image);

	err = err   ?:
		      ceph_site_call(
			      ceph, ceph_rename,
			      &(struct remote_call){ .key = ceph->name });
	return err ?: mark_save(&ceph->image);
}

static int commit(struct site *site, struct order *order)
{
	struct ceph_site *ceph = ceph_site_of(site);
	const char *target = json_get_string(ceph->image.mark, "receiving");
	int err = ceph_writer_end(site->taker);

	err = err   ?:
		      ceph_site_call(ceph, ceph_create_snap,
				     &(struct remote_call){ .snap = target });
	if (!err && ceph->name)
		err = take_real_name(ceph);
	ceph->received = true;
	site->state.changed = false;
	json_object_object_del(ceph->image.mark, "receiving");
	return err ?: ceph_site_read_snapshots(ceph);
}

static int get_metadata(struct site *site, struct order *order)
{
	struct remote_call get = { 0 };
	const int err = ceph_site_call(ceph_site_of(site), ceph_get_meta, &get);

	order->pairs = get.json;
	return err;
}

static int set_metadata(struct site *site, struct order *order)
{
	struct ceph_site *ceph = ceph_site_of(site);
	int err = 0;

	json_object_object_foreach(order->pairs, key, value) {
		struct remote_call set = {
			.key = key, .value = json_object_get_string(value)
		};

		err = err ?: ceph_site_make_writable(ceph);
		err = err ?: ceph_site_call(ceph, ceph_set_meta, &set);
	}
	return err;
}

static void close_site(struct site *site)
{
	struct ceph_site *ceph = ceph_site_of(site);

	if (site->taker)
		ceph_writer_end(site->taker);
	session_close(&ceph->image.session);
	session_destroy(&ceph->image.session);
	mark_free(&ceph->image);
	free(ceph);
	alarm(0);
}

static const struct site_ops ceph_ops = {
	.perform = {
		[SITE_OPEN] = open_visit,
		[SITE_SNAPSHOT] = snapshot,
		[SITE_HOLD] = hold,
		[SITE_SEND] = send_changes,
		[SITE_RECEIVE] = receive,
		[SITE_COMMIT] = commit,
		[SITE_GET_METADATA] = get_metadata,
		[SITE_SET_METADATA] = set_metadata,
	},
	.close = close_site,
};

struct site *ceph_site_new(const char *spec, json_object *connection,
			   u32 timeout, struct error *error)
{
	struct ceph_site *ceph =
		site_new(sizeof(*ceph), &ceph_ops, spec, error);
	const struct remote where = {
		.address = ceph->site.spec,
		.connection = connection ? (char *)json_object_to_json_string(
						   connection) :
					   NULL,
	};
	static bool started;

	if (!started)
		ceph_start(custodian);
	started = true;
	session_init(&ceph->image.session, &where);
	ceph->image.error = error;
	ceph->image.timeout = timeout;
	return &ceph->site;
}
