// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "image/features.h"
#include "image/head.h"
#include "image/replica.h"
#include "mirror/peer.h"
#include "mirror/role.h"

struct edit {
	struct head_change hc;
	struct mirror_request request;
	char id[UUID_STR_LEN];
	char snap[MIRROR_NAME_BYTES]; /* that it takes, or "" */
	struct face *dropped[MIRROR_MAX_SNAPSHOTS];
	u32 nr_dropped;
};

void mirror_read_state(const struct image_info *info,
		       struct mirror_state *state)
{
	const char *id = image_mirror_note(info, MIRROR_ID);

	*state = (struct mirror_state){ .role = ROLE_UNMIRRORED };
	if (!take_mirror_id(state->id, id))
		return;
	state->role = image_mirror_note(info, MIRROR_REPLICA) ? ROLE_REPLICA :
								ROLE_PRIMARY;
	state->resync = image_mirror_note(info, MIRROR_RESYNC);
	state->shape = (struct mirror_shape){
		.order = info->layout.order,
		.stripe_unit = info->layout.stripe_unit,
		.stripe_count = info->layout.stripe_count,
		.features = info->features & FEATURES_SUPPORTED,
	};
	for (info = image_head(info); (info = next_mirror_snapshot(info));) {
		state_add(state, info->snap);
		state->shape.size = info->size;
	}
}

json_object *mirror_read_sites(const struct image_info *info)
{
	json_object *sites = json_object_new_object();
	const struct note *note;

	for_each_note(note, image_catalog(info),
		      image_shelf(info->uuid, NOTE_MIRROR)) {
		if (has_prefix(note->key, MIRROR_SITE))
			json_set(sites, note->key + strlen(MIRROR_SITE),
				 json_tokener_parse(note->value));
	}
	return sites;
}

static const struct image_info *head_of(const struct edit *edit)
{
	return &edit->hc.change.image->head.info;
}

/* It leaves out what would change nothing. */
static void set_note(struct edit *edit, struct txn *txn, const char *key,
		     const char *value)
{
	const char *old = image_mirror_note(head_of(edit), key);

	if (old && value ? !strcmp(old, value) : old == value)
		return;
	change_set_note(&edit->hc.change, txn,
			image_shelf(head_of(edit)->uuid, NOTE_MIRROR), key,
			value);
}

static void clear_notes(struct edit *edit, struct txn *txn, enum note_kind kind)
{
	struct change *change = &edit->hc.change;
	const struct shelf shelf = image_shelf(head_of(edit)->uuid, kind);
	const struct note *note;

	for_each_note(note, change->catalog, shelf)
		change_set_note(change, txn, shelf, note->key, NULL);
}

static void add_hold(const struct edit *edit, json_object *sites)
{
	const struct mirror_request *request = &edit->request;
	const struct image_info *last = last_mirror_snapshot(head_of(edit));
	json_object *hold = json_get(sites, request->site);

	if (!json_object_is_type(hold, json_type_object)) {
		hold = json_object_new_object();
		json_set(sites, request->site, hold);
	}
	if (*request->peer)
		json_set_string(hold, "peer", request->peer);
	else
		json_set_bool(hold, "calls", true);
	if (*request->peer || !json_get(hold, "peer"))
		json_set_string(hold, "site_name", request->site_name);
	json_set_string(hold, "base", request->base);
	json_set_string(hold, "target",
			*request->target || !last ? request->target :
						    last->snap);
}

/* Its peer has been removed, or now leads to another site. */
static bool is_retired(const struct edit *edit, const char *site,
		       json_object *hold)
{
	const struct change *change = &edit->hc.change;
	const char *peer = json_get_string(hold, "peer") ?: "";

	if (json_get_bool(hold, "calls") || !strcmp(site, edit->request.site))
		return false;
	return !strcmp(peer, edit->request.peer) ||
	       !note_find(change->catalog, peers_shelf(change->image->pool),
			  peer);
}

/* Gives the names that stay held, as the keys of an object to put. */
static json_object *plan_sites(struct edit *edit, struct txn *txn)
{
	json_object *sites = mirror_read_sites(head_of(edit));
	json_object *held = json_object_new_object();

	if (edit->request.verb == MIRROR_HOLD)
		add_hold(edit, sites);
	json_object_object_foreach(sites, site, hold) {
		char *key = format_text(MIRROR_SITE "%s", site);
		const bool stays = !is_retired(edit, site, hold);

		set_note(edit, txn, key,
			 stays ? json_object_to_json_string(hold) : NULL);
		free(key);
		if (!stays)
			continue;
		json_set_bool(held, json_get_string(hold, "base") ?: "", true);
		json_set_bool(held, json_get_string(hold, "target") ?: "",
			      true);
	}
	json_object_put(sites);
	return held;
}

/* Other openers read on, but a device could not find it after a restart. */
static bool is_mapped(const struct face *face)
{
	const struct opener *opener;

	list_for_each_entry(opener, &face->openers, link) {
		if (opener->kind == OPENER_DEVICE)
			break;
	}
	return opener;
}

/* @held and @last may be NULL. */
static void plan_pruning(struct edit *edit, struct txn *txn, json_object *held,
			 const struct image_info *last)
{
	const struct image_info *info = head_of(edit);

	while ((info = next_mirror_snapshot(info)) && info != last &&
	       edit->nr_dropped < ARRAY_SIZE(edit->dropped)) {
		struct face *face = face_of(info);
		struct layer_record record = layer_record(face->layer);

		if (json_get(held, info->snap) || info->protected ||
		    is_mapped(face))
			continue;
		record.removed = true;
		put_layer(txn, &record);
		face->info.removed = true;
		face->held = true;
		edit->dropped[edit->nr_dropped++] = face;
	}
}

static void plan_role(struct edit *edit, struct txn *txn)
{
	const struct mirror_request *request = &edit->request;
	const enum mirror_verb verb = request->verb;

	set_note(edit, txn, MIRROR_ID, edit->id);
	if (verb == MIRROR_DEMOTE || *request->id)
		set_note(edit, txn, MIRROR_REPLICA, "");
	if (verb == MIRROR_PROMOTE)
		set_note(edit, txn, MIRROR_REPLICA, NULL);
	if (verb == MIRROR_ASK_RESYNC)
		set_note(edit, txn, MIRROR_RESYNC, "");
	if (verb == MIRROR_PROMOTE || request->resynced)
		set_note(edit, txn, MIRROR_RESYNC, NULL);
}

static void plan(struct head_change *hc, struct txn *txn)
{
	struct edit *edit = container_of(hc, struct edit, hc);
	json_object *held;

	if (edit->request.verb == MIRROR_DISABLE) {
		clear_notes(edit, txn, NOTE_MIRROR);
		clear_notes(edit, txn, NOTE_SCHEDULE);
		plan_pruning(edit, txn, NULL, NULL);
		return;
	}
	plan_role(edit, txn);
	held = plan_sites(edit, txn);
	plan_pruning(edit, txn, held,
		     *edit->snap ? NULL : last_mirror_snapshot(head_of(edit)));
	json_object_put(held);
	if (*edit->snap)
		head_plan_freeze(hc, txn, edit->snap, edit->request.now, false);
}

static void apply(struct head_change *hc, int err)
{
	const struct edit *edit = container_of(hc, struct edit, hc);

	hc->change.image->demoting = false;
	if (!err && *edit->snap)
		head_apply_freeze(hc, false);
	for (u32 i = 0; i < edit->nr_dropped; i++) {
		struct face *face = edit->dropped[i];

		face->info.removed = !err;
		face->held = false;
		layer_review(face->layer);
	}
}

static void committed(struct change *change, int err)
{
	apply(container_of(change, struct head_change, change), err);
	change_finish(change, err);
}

static void commit_notes(struct edit *edit)
{
	struct change *change = &edit->hc.change;
	struct txn *txn = txn_begin();

	plan(&edit->hc, txn);
	change_commit(change, txn, committed);
}

/* Whether the hold is there already, as it is after most visits. */
static bool is_idle(const struct edit *edit, const struct mirror_state *state)
{
	json_object *old = mirror_read_sites(head_of(edit));
	json_object *new = mirror_read_sites(head_of(edit));
	bool same;

	add_hold(edit, new);
	same = json_object_equal(old, new);
	json_object_put(old);
	json_object_put(new);
	return same && !(edit->request.resynced && state->resync);
}

static int check_no_writer(const struct change *change)
{
	struct opener *opener;
	struct error text;
	int err = 0;

	list_for_each_entry(opener, &change->image->head.openers, link) {
		if (opener->read_only)
			continue;
		if (opener->kind != OPENER_DAEMON && !opener_leaving(opener))
			return fail(
				change->error, -EBUSY,
				"%s may write to image '%s': close that first",
				opener_text(opener, &text),
				change->image->spec);
		err = -EAGAIN;
	}
	return err ?: change_check_unstaged(change);
}

static int check_joining(const struct change *change)
{
	const struct image *image = change->image;

	if (image->head.info.trashed || image->proxy)
		return no_such_image(&change->spec, change->error);
	return image_check_not_migrating(&image->head.info, change->error) ?:
		       pool_check_mirrored(change->catalog, change->pool->name,
					   NULL, change->error);
}

static int check_sites(const struct edit *edit)
{
	json_object *sites = mirror_read_sites(head_of(edit));
	const bool full = !json_get(sites, edit->request.site) &&
			  json_object_object_length(sites) >= MIRROR_MAX_SITES;

	json_object_put(sites);
	return full ? fail(edit->hc.change.error, -EDQUOT,
			   "an image is mirrored with at most %d other sites",
			   MIRROR_MAX_SITES) :
		      0;
}

static int check(const struct edit *edit, const struct mirror_state *state)
{
	const struct mirror_request *request = &edit->request;
	const struct change *change = &edit->hc.change;
	const struct image *image = change->image;
	int err;

	if (*request->id ? !image->is_stage || image->target : image->is_stage)
		return no_such_image(&change->spec, change->error);
	if (*request->id)
		return check_joining(change);
	err = mirror_check(state, request->verb, request->force, image->spec,
			   change->error);
	if (!err && request->verb == MIRROR_ENABLE)
		return check_joining(change);
	if (!err && request->verb == MIRROR_PROMOTE && image->stage &&
	    !request->force)
		return refuse_amid_transfer(image->spec, change->error);
	if (!err && request->verb == MIRROR_DEMOTE)
		return check_no_writer(change);
	if (!err && request->verb == MIRROR_HOLD)
		return check_sites(edit);
	return err;
}

static bool is_done(const struct edit *edit, const struct mirror_state *state)
{
	switch (edit->request.verb) {
	case MIRROR_ENABLE:
		return is_mirrored(state);
	case MIRROR_DISABLE:
		return !is_mirrored(state);
	case MIRROR_HOLD:
		return is_idle(edit, state);
	default:
		return false;
	}
}

static void take_snapshot(struct edit *edit)
{
	const bool demotes = edit->request.verb == MIRROR_DEMOTE;
	struct change *change = &edit->hc.change;

	mirror_new_name(edit->snap, edit->id, demotes);
	if (change_held_up(change, NULL,
			   head_check_freeze(change, edit->snap, false) ?:
				   check_snapshot_room(change, 1)))
		return;
	change->image->demoting = demotes;
	edit->hc.at_once = demotes;
	edit->hc.plan = plan;
	edit->hc.apply = apply;
	head_change_run(&edit->hc);
}

static void start(struct change *change)
{
	struct edit *edit = container_of(change, struct edit, hc.change);
	const enum mirror_verb verb = edit->request.verb;
	struct image *image = change->image;
	struct mirror_state state;

	if (change_held_up(change, NULL, change_check_image(change)))
		return;
	mirror_read_state(head_of(edit), &state);
	if (change_held_up(change, image, check(edit, &state)))
		return;
	if (is_done(edit, &state)) {
		change_finish(change, 0);
		return;
	}
	if (!take_mirror_id(edit->id, *state.id ? state.id : edit->request.id))
		mirror_new_id(edit->id);
	/* A transfer from a site that has died may hang for long. */
	if (state.role == ROLE_REPLICA && image->stage &&
	    (verb == MIRROR_PROMOTE || verb == MIRROR_DISABLE))
		image_discard_stage(image->stage);
	if (verb == MIRROR_DISABLE || verb == MIRROR_ASK_RESYNC ||
	    verb == MIRROR_HOLD)
		commit_notes(edit);
	else
		take_snapshot(edit);
}

void mirror_change(struct catalog *catalog, const char *spec,
		   const struct mirror_request *request, struct error *error,
		   store_done_fn *done, void *arg)
{
	struct edit *edit = change_new(sizeof(*edit), start, error, done, arg);

	edit->request = *request;
	change_submit(catalog, spec, &edit->hc.change);
}
