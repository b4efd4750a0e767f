// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "image/replica.h"
#include "image/spec.h"
#include "mirror/history.h"

#define DEMOTED ".demoted"

static const char *const role_names[] = {
	[ROLE_ABSENT] = "absent",
	[ROLE_UNMIRRORED] = "unmirrored",
	[ROLE_PRIMARY] = "primary",
	[ROLE_REPLICA] = "replica",
	NULL,
};

void mirror_new_id(char id[UUID_STR_LEN])
{
	uuid_t uuid;

	uuid_generate_random(uuid);
	uuid_unparse_lower(uuid, id);
}

void mirror_new_name(char name[MIRROR_NAME_BYTES], const char *id, bool demoted)
{
	char own[UUID_STR_LEN];

	mirror_new_id(own);
	snprintf(name, MIRROR_NAME_BYTES, MIRROR_PREFIX "%s.%s%s", id, own,
		 demoted ? DEMOTED : "");
}

bool mirror_name_is_demoted(const char *name)
{
	return !strcmp(strrchr(name, '.') ?: "", DEMOTED);
}

static bool take_text(char *to, size_t room, const char *text)
{
	return (size_t)snprintf(to, room, "%s", text ?: "") < room;
}

bool take_site_id(char to[SITE_ID_BYTES], const char *text)
{
	struct error ignored;

	return take_text(to, SITE_ID_BYTES, text) &&
	       strspn(to, "0123456789abcdef-") == UUID_STR_LEN - 1 &&
	       to[UUID_STR_LEN - 1] == '/' &&
	       !name_check(to + UUID_STR_LEN, "pool", &ignored);
}

bool take_mirror_id(char to[UUID_STR_LEN], const char *text)
{
	uuid_t uuid;

	return take_text(to, UUID_STR_LEN, text) && !uuid_parse(to, uuid);
}

bool take_mirror_name(char to[MIRROR_NAME_BYTES], const char *text)
{
	struct error ignored;

	return take_text(to, MIRROR_NAME_BYTES, text) &&
	       (!*to || (has_prefix(to, MIRROR_PREFIX) &&
			 !name_check(to, "snapshot", &ignored)));
}

void shape_to_json(json_object *object, const struct mirror_shape *shape)
{
	json_set_u64(object, "size", shape->size);
	json_set_u64(object, "order", shape->order);
	json_set_u64(object, "stripe_unit", shape->stripe_unit);
	json_set_u64(object, "stripe_count", shape->stripe_count);
	json_set_u64(object, "features", shape->features);
}

bool shape_from_json(json_object *object, struct mirror_shape *shape)
{
	struct urbd_layout layout;

	*shape = (struct mirror_shape){
		.size = json_get_u64(object, "size"),
		.order = json_get_u64(object, "order"),
		.stripe_unit = json_get_u64(object, "stripe_unit"),
		.stripe_count = json_get_u64(object, "stripe_count"),
		.features = json_get_u64(object, "features"),
	};
	layout = (struct urbd_layout){ shape->order, shape->stripe_unit,
				       shape->stripe_count };
	return (shape->order | shape->stripe_unit | shape->stripe_count) <=
		       UINT32_MAX &&
	       shape->size <= URBD_MAX_IMAGE_SIZE &&
	       !urbd_layout_check(&layout);
}

void state_to_json(json_object *object, const struct mirror_state *state)
{
	json_set_string(object, "site", state->site);
	json_set_string(object, "role", role_names[state->role]);
	if (!is_mirrored(state))
		return;
	json_set_string(object, "global_id", state->id);
	json_set_bool(object, "resync", state->resync);
	json_set_bool(object, "changed", state->changed);
	shape_to_json(object, &state->shape);
	json_set(object, "snapshots", json_object_new_array());
	for (u32 i = 0; i < state->count; i++)
		json_append_string(json_get(object, "snapshots"),
				   state->snapshots[i]);
}

bool state_from_json(json_object *object, struct mirror_state *state)
{
	char name[MIRROR_NAME_BYTES];
	struct error ignored;
	json_object *each;
	u64 role;

	memset(state, 0, sizeof(*state));
	if (!take_site_id(state->site, json_get_string(object, "site")) ||
	    parse_choice(role_names, json_get_string(object, "role") ?: "",
			 &role, &ignored))
		return false;
	state->role = role;
	if (!is_mirrored(state))
		return true;
	if (!take_mirror_id(state->id, json_get_string(object, "global_id")))
		return false;
	state->resync = json_get_bool(object, "resync");
	state->changed = json_get_bool(object, "changed");
	json_for_each(each, json_get(object, "snapshots")) {
		if (!take_mirror_name(name, json_object_get_string(each)) ||
		    !mirror_owns_name(state->id, name))
			return false;
		state_add(state, name);
	}
	return shape_from_json(object, &state->shape);
}

void state_add(struct mirror_state *state, const char *name)
{
	if (state->count == MIRROR_MAX_SNAPSHOTS)
		memmove(state->snapshots, state->snapshots + 1,
			--state->count * sizeof(*state->snapshots));
	take_text(state->snapshots[state->count++], MIRROR_NAME_BYTES, name);
}

const char *state_last(const struct mirror_state *state)
{
	return state->count ? state->snapshots[state->count - 1] : "";
}

bool state_has(const struct mirror_state *state, const char *name)
{
	for (u32 i = 0; i < state->count; i++) {
		if (!strcmp(state->snapshots[i], name))
			return true;
	}
	return false;
}

static int judge_first_copy(const struct mirror_state *here,
			    const struct mirror_state *peer,
			    struct mirror_plan *plan, struct error *error)
{
	plan->pulls = here->role == ROLE_ABSENT;
	if (plan->pulls ? is_mirrored(peer) :
			  here->role == ROLE_PRIMARY ||
				  mirror_name_is_demoted(state_last(here)))
		return 0;
	return fail(
		error, -ENOENT,
		"the peer has no mirrored image of this name: if it is gone for good, promote or disable any replica here with --force");
}

static int check_related(const struct mirror_state *here,
			 const struct mirror_state *peer, struct error *error)
{
	if (!is_mirrored(peer) || strcmp(here->id, peer->id) != 0)
		return fail(
			error, -EEXIST,
			"the peer's image of this name is not part of this mirror, and is left alone: remove it there, or disable mirroring here");
	if (here->role == ROLE_PRIMARY && peer->role == ROLE_PRIMARY)
		return fail(
			error, -ESPLIT,
			"split-brain: the image is primary at both sites; demote the one whose changes can be lost, and resync it");
	return 0;
}

static int plan_resync(const struct mirror_state *source,
		       const struct mirror_state *replica,
		       struct mirror_plan *plan, struct error *error)
{
	if (source->role != ROLE_PRIMARY)
		return fail(error, -EINVAL,
			    "a resync needs a primary: promote the other site");
	plan->resync = true;
	/* Whoever asks this of a sound replica doubts all that it holds. */
	if (!replica->changed && state_has(source, state_last(replica)))
		return 0;
	for (u32 i = 0; i < replica->count; i++) {
		if (state_has(source, replica->snapshots[i]))
			take_mirror_name(plan->base, replica->snapshots[i]);
	}
	return 0;
}

static bool is_source(const struct mirror_state *one,
		      const struct mirror_state *other)
{
	if (one->role != other->role)
		return one->role == ROLE_PRIMARY;
	if (one->resync != other->resync)
		return other->resync;
	if (!strcmp(state_last(one), state_last(other)))
		return other->changed;
	return state_has(one, state_last(other));
}

int mirror_judge(const struct mirror_state *here,
		 const struct mirror_state *peer, struct mirror_plan *plan,
		 struct error *error)
{
	const struct mirror_state *source, *replica;
	int err;

	*plan = (struct mirror_plan){ 0 };
	if (here->role == ROLE_UNMIRRORED)
		return fail(error, -EINVAL, "the image is no longer mirrored");
	if (here->role == ROLE_ABSENT || peer->role == ROLE_ABSENT)
		return judge_first_copy(here, peer, plan, error);
	err = check_related(here, peer, error);
	if (err)
		return err;
	plan->pulls = is_source(peer, here);
	source = plan->pulls ? peer : here;
	replica = plan->pulls ? here : peer;
	if (replica->resync)
		return plan_resync(source, replica, plan, error);
	if (replica->changed || !state_has(source, state_last(replica)))
		return fail(
			error, -ESPLIT,
			"split-brain: the image %s has changes that the other lacks; 'urbd mirror image resync' on it gives them up",
			plan->pulls ? "here" : "at the peer");
	take_mirror_name(plan->base, state_last(replica));
	return 0;
}

static int check_promotion(const struct mirror_state *state, const char *spec,
			   struct error *error)
{
	if (state->resync || state->changed)
		return fail(
			error, -EBUSY,
			"image '%s' has left its primary's history: let a resync end, or pass --force",
			spec);
	if (mirror_name_is_demoted(state_last(state)))
		return 0;
	return fail(
		error, -EBUSY,
		"image '%s' is primary at another site, or its demotion has not arrived: demote and sync it there, or if that site is lost, pass --force",
		spec);
}

int refuse_amid_transfer(const char *spec, struct error *error)
{
	return fail(
		error, -EBUSY,
		"a newer snapshot of '%s' is on its way from another site: wait for it, or pass --force",
		spec);
}

int mirror_check(const struct mirror_state *state, enum mirror_verb verb,
		 bool force, const char *spec, struct error *error)
{
	const bool primary = state->role == ROLE_PRIMARY;
	const char *fault = NULL;

	if (verb == MIRROR_ENABLE ||
	    (verb == MIRROR_DISABLE && (force || !is_mirrored(state))))
		return 0;
	if (!is_mirrored(state))
		fault = "is not mirrored: use 'urbd mirror image enable'";
	else if (verb == MIRROR_DISABLE && !primary)
		fault = "is a replica: --force makes it an ordinary image";
	else if ((verb == MIRROR_SNAPSHOT || verb == MIRROR_DEMOTE) && !primary)
		fault = "is not primary";
	else if (verb == MIRROR_PROMOTE && primary)
		fault = "is already primary";
	else if (verb == MIRROR_ASK_RESYNC && primary)
		fault = "is primary: to give up its changes, demote it first";
	if (fault)
		return fail(error, -EINVAL, "image '%s' %s", spec, fault);
	if (verb == MIRROR_PROMOTE && !force)
		return check_promotion(state, spec, error);
	return 0;
}
