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
#include "image/features.h"
#include "image/replica.h"
#include "remote/ceph/ceph.h"

#define PASSING_NAME "urbd-partial.%s"

/* All sites share it, so that whichever takes an image fences the one before.
 */
static const u8 custodian[16] = "urbd mirror site";

struct ceph_site {
	struct site site;
	struct marked image;
	const char *name; /* the real one, while it has a passing name */
	char passing[sizeof(PASSING_NAME) + UUID_STR_LEN];
	bool received;
};

static struct ceph_site *ceph_of(struct site *site)
{
	struct ceph_site *ceph = container_of(site, struct ceph_site, site);

	marked_be_patient(&ceph->image);
	return ceph;
}

static int call(struct ceph_site *ceph, verb_fn *verb, struct remote_call *args)
{
	args->error = ceph->site.error;
	marked_be_patient(&ceph->image);
	return verb(&ceph->image.session, args);
}

static int keep_patient(uint64_t done, uint64_t total, void *image)
{
	marked_be_patient(image);
	return 0;
}

static int read_snapshots(struct ceph_site *ceph)
{
	struct mirror_state *state = &ceph->site.state;
	struct remote_call list = { 0 };
	const int err = call(ceph, ceph_list_snaps, &list);

	state->count = 0;
	for (size_t i = 0; i < list.count && !err; i++) {
		if (!mirror_owns_name(state->id, list.snaps[i].name))
			continue;
		state_add(state, list.snaps[i].name);
		state->shape.size = list.snaps[i].size;
	}
	free(list.snaps);
	return err;
}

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
	return read_snapshots(ceph);
}

static bool is_torn(const struct ceph_site *ceph)
{
	const char *name = json_get_string(ceph->image.mark, "receiving");

	return name && !state_has(&ceph->site.state, name);
}

/* Whoever has the cluster's keys can take the feature away, and write. */
static int find_changes(struct ceph_site *ceph)
{
	struct mirror_state *state = &ceph->site.state;
	const u64 size = ceph->image.session.info.size;
	int err = 0;

	if (state->role != ROLE_REPLICA || is_torn(ceph))
		return 0;
	state->changed = !state->count || size != state->shape.size;
	for (u64 at = 0; at < size && !state->changed && !err;) {
		struct remote_call diff = { .snap = state_last(state),
					    .offset = at,
					    .end = size };

		err = call(ceph, ceph_changes, &diff);
		state->changed = diff.count;
		free(diff.extents);
		at = diff.end;
	}
	return err;
}

static int open_visit(struct site *site, struct order *order)
{
	struct ceph_site *ceph = ceph_of(site);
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

/* Other clients may be using a primary, and keep their lock. */
static int make_writable(struct ceph_site *ceph)
{
	struct marked *image = &ceph->image;

	if (image->mark && !json_get_bool(image->mark, "primary"))
		return marked_take(image);
	return mark_save(image) ?: marked_reopen(image);
}

static int take_snapshot(struct ceph_site *ceph, const char *id, bool demoted)
{
	char name[MIRROR_NAME_BYTES];

	mirror_new_name(name, id, demoted);
	return call(ceph, ceph_create_snap,
		    &(struct remote_call){ .snap = name });
}

static bool is_held(const struct ceph_site *ceph, const char *name)
{
	json_object *holds = json_get(ceph->image.mark, "holds"), *each;

	if (!json_object_is_type(holds, json_type_object))
		return false;
	json_object_object_foreach(holds, site, names) {
		(void)site;
		json_for_each(each, names) {
			if (!strcmp(json_object_get_string(each) ?: "", name))
				return true;
		}
	}
	return false;
}

/* One that is protected or has clones stays, and is tried again next time. */
static int prune(struct ceph_site *ceph, bool all)
{
	const struct mirror_state *state = &ceph->site.state;
	int err = 0;

	for (u32 i = 0; i + !all < state->count && !err; i++) {
		const char *name = state->snapshots[i];

		if (!all && is_held(ceph, name))
			continue;
		err = make_writable(ceph);
		if (err)
			break;
		err = rbd_snap_remove2(ceph->image.session.image, name, 0,
				       keep_patient, &ceph->image);
		err = marked_fail(&ceph->image,
				  err == -EBUSY || err == -ENOENT ? 0 : err,
				  "remove a snapshot of");
	}
	return err ?: read_snapshots(ceph);
}

static int snapshot(struct site *site, struct order *order)
{
	struct ceph_site *ceph = ceph_of(site);
	int err = make_writable(ceph);

	err = err ?: take_snapshot(ceph, site->state.id, false);
	return err ?: read_snapshots(ceph);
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
	struct ceph_site *ceph = ceph_of(site);
	const struct mirror_state held = site->state;
	int err;

	set_hold(ceph, order);
	if (order->resynced)
		json_object_object_del(ceph->image.mark, "resync");
	err = mark_save(&ceph->image);
	/* The monitors take a second over two snapshot changes in a row. */
	if (!err && !ceph->received)
		err = prune(ceph, false);
	/* A snapshot that somebody has taken meanwhile is not held. */
	site->state = held;
	return err;
}

static int send_changes(struct site *site, struct order *order)
{
	return ceph_send(&ceph_of(site)->image,
			 *order->base ? order->base : NULL, order->target,
			 order->taker);
}

static int resize(struct ceph_site *ceph, u64 size)
{
	struct marked *image = &ceph->image;

	if (image->session.info.size == size)
		return 0;
	return marked_fail(image, rbd_resize2(image->session.image, size, true, keep_patient, image), "resize") ?:
		       marked_take(image);
}

static int roll_back(struct ceph_site *ceph, const char *name)
{
	struct marked *image = &ceph->image;
	int err;

	json_set_bool(image->mark, "rolling_back", true);
	err = mark_save(image);
	if (err)
		return err;
	err = rbd_snap_rollback_with_progress(image->session.image, name,
					      keep_patient, image);
	if (err)
		return marked_fail(image, err, "roll back");
	json_object_object_del(image->mark, "rolling_back");
	return marked_take(image);
}

/*
 * librbd rolls the object map back before the objects. If it is cut short, the
 * next rollback or shrink passes over objects that only the torn head has.
 */
static int take_head(struct ceph_site *ceph)
{
	struct marked *image = &ceph->image;
	int err = marked_take(image);

	if (err || !json_get_bool(image->mark, "rolling_back") ||
	    !(image->session.info.features & RBD_FEATURE_OBJECT_MAP))
		return err;
	err = rbd_rebuild_object_map(image->session.image, keep_patient, image);
	if (err)
		return marked_fail(image, err, "rebuild the object map of");
	json_object_object_del(image->mark, "rolling_back");
	return marked_take(image);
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
	err = call(ceph, ceph_create, &(struct remote_call){ 0 });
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
	return read_state(ceph) ?: prune(ceph, true);
}

static int receive(struct site *site, struct order *order)
{
	struct ceph_site *ceph = ceph_of(site);
	const struct mirror_state *state = &site->state;
	const bool strayed = is_torn(ceph) || state->changed ||
			     strcmp(order->base, state_last(state)) != 0;
	int err = state->role == ROLE_ABSENT ? start_image(ceph, order) : 0;

	if (err)
		return err;
	json_set_string(ceph->image.mark, "receiving", order->target);
	err = take_head(ceph);
	if (!err && !*order->base)
		err = resize(ceph, 0);
	else if (!err && strayed)
		err = roll_back(ceph, order->base);
	err = err ?: resize(ceph, order->shape.size);
	if (!err)
		site->taker = ceph_writer_new(&ceph->image, !*order->base);
	return err;
}

/* librbd renames through a handle of its own, which must be able to write. */
static int take_real_name(struct ceph_site *ceph)
{
	int err = marked_reopen(&ceph->image) ?: mark_lift(&ceph->image);

	err = err   ?:
		      call(ceph, ceph_rename,
			   &(struct remote_call){ .key = ceph->name });
	return err ?: mark_save(&ceph->image);
}

static int commit(struct site *site, struct order *order)
{
	struct ceph_site *ceph = ceph_of(site);
	const char *target = json_get_string(ceph->image.mark, "receiving");
	int err = ceph_writer_end(site->taker);

	err = err   ?:
		      call(ceph, ceph_create_snap,
			   &(struct remote_call){ .snap = target });
	if (!err && ceph->name)
		err = take_real_name(ceph);
	ceph->received = true;
	site->state.changed = false;
	json_object_object_del(ceph->image.mark, "receiving");
	return err ?: read_snapshots(ceph);
}

static int get_metadata(struct site *site, struct order *order)
{
	struct remote_call get = { 0 };
	const int err = call(ceph_of(site), ceph_get_meta, &get);

	order->pairs = get.json;
	return err;
}

static int set_metadata(struct site *site, struct order *order)
{
	struct ceph_site *ceph = ceph_of(site);
	int err = 0;

	json_object_object_foreach(order->pairs, key, value) {
		struct remote_call set = {
			.key = key, .value = json_object_get_string(value)
		};

		err = err ?: make_writable(ceph);
		err = err ?: call(ceph, ceph_set_meta, &set);
	}
	return err;
}

static void close_site(struct site *site)
{
	struct ceph_site *ceph = ceph_of(site);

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

/* The snapshot comes first, so that a mirror never lacks one. */
static int enable(struct ceph_site *ceph)
{
	const u64 features = ceph->image.session.info.features;
	char id[UUID_STR_LEN];
	int err;

	if (features & RBD_FEATURE_NON_PRIMARY ||
	    !(features & RBD_FEATURE_EXCLUSIVE_LOCK))
		return fail(
			ceph->site.error, -EINVAL,
			"'%s' needs the feature exclusive-lock, and must not be a replica of Ceph's own mirroring",
			ceph->site.spec);
	mirror_new_id(id);
	err = marked_reopen(&ceph->image) ?: take_snapshot(ceph, id, false);
	if (err)
		return err;
	json_object_put(ceph->image.mark);
	ceph->image.mark = json_object_new_object();
	json_set_string(ceph->image.mark, "global_id", id);
	json_set_bool(ceph->image.mark, "primary", true);
	return mark_save(&ceph->image);
}

/* It also ends a transfer that may be hanging. */
static int make_primary(struct ceph_site *ceph)
{
	json_object *mark = ceph->image.mark;
	int err = take_head(ceph);

	/* That transfer may have got further before it was fenced. */
	err = err ?: read_snapshots(ceph);
	if (!err && is_torn(ceph) && !ceph->site.state.count)
		return fail(
			ceph->site.error, -EINVAL,
			"'%s' has no whole snapshot: let its first copy end, or remove it with 'rbd rm'",
			ceph->site.spec);
	if (!err && is_torn(ceph))
		err = roll_back(ceph, state_last(&ceph->site.state));
	json_object_object_del(mark, "receiving");
	json_object_object_del(mark, "resync");
	json_set_bool(mark, "primary", true);
	return err ?: make_writable(ceph);
}

static int disable(struct ceph_site *ceph)
{
	int err =
		ceph->site.state.role == ROLE_REPLICA ? make_primary(ceph) : 0;

	if (err)
		return err;
	json_object_put(ceph->image.mark);
	ceph->image.mark = NULL;
	return mark_save(&ceph->image) ?: prune(ceph, true);
}

/* The snapshot makes other clients read the header, and so stop writing. */
static int demote(struct ceph_site *ceph)
{
	int err =
		session_check_unmarked(&ceph->image.session, ceph->site.error);

	err = err ?: marked_take(&ceph->image);
	err = err ?: take_snapshot(ceph, ceph->site.state.id, true);
	json_set_bool(ceph->image.mark, "primary", false);
	return err ?: mark_save(&ceph->image);
}

int ceph_site_change(struct site *site, enum mirror_verb verb, bool force)
{
	struct ceph_site *ceph = ceph_of(site);
	const bool mirrored = is_mirrored(&site->state);
	const int err = mirror_check(&site->state, verb, force, site->spec,
				     site->error);

	if (err)
		return err;
	switch (verb) {
	case MIRROR_ENABLE:
		return mirrored ? 0 : enable(ceph);
	case MIRROR_DISABLE:
		return mirrored ? disable(ceph) : 0;
	case MIRROR_PROMOTE:
		if (is_torn(ceph) && !force)
			return refuse_amid_transfer(site->spec, site->error);
		return make_primary(ceph) ?: snapshot(site, NULL);
	case MIRROR_DEMOTE:
		return demote(ceph);
	case MIRROR_ASK_RESYNC:
		json_set_bool(ceph->image.mark, "resync", true);
		return mark_save(&ceph->image);
	default:
		return snapshot(site, NULL);
	}
}
