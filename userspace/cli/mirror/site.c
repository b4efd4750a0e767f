// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/mirror/site.h"
#include "image/replica.h"

static const char *const verb_names[SITE_VERBS + 1] = {
	[SITE_OPEN] = "open",
	[SITE_SNAPSHOT] = "snapshot",
	[SITE_HOLD] = "hold",
	[SITE_SEND] = "send",
	[SITE_RECEIVE] = "receive",
	[SITE_COMMIT] = "commit",
	[SITE_GET_METADATA] = "get-metadata",
	[SITE_SET_METADATA] = "set-metadata",
};

void *site_new(size_t size, const struct site_ops *ops, const char *spec,
	       struct error *error)
{
	struct site *site = xzalloc(size);

	site->ops = ops;
	site->spec = xstrdup(spec);
	site->error = error;
	return site;
}

void site_close(struct site *site)
{
	if (!site)
		return;
	free(site->spec);
	site->ops->close(site);
}

static bool may_receive(const struct mirror_state *state,
			const struct order *order)
{
	if (!*order->id || !mirror_owns_name(order->id, order->target))
		return false;
	if (state->role == ROLE_ABSENT)
		return !*order->base;
	if (state->role != ROLE_REPLICA || strcmp(state->id, order->id) != 0 ||
	    state_has(state, order->target))
		return false;
	if (state->resync)
		return !*order->base || state_has(state, order->base);
	return !state->changed && !strcmp(order->base, state_last(state));
}

/* Whoever calls gets at nothing but a mirrored image's mirror snapshots. */
static bool is_allowed(const struct site *site, const struct order *order)
{
	const struct mirror_state *state = &site->state;

	if (!*state->site)
		return order->verb == SITE_OPEN;
	if (site->taker)
		return order->verb == SITE_COMMIT;
	switch (order->verb) {
	case SITE_SNAPSHOT:
		return state->role == ROLE_PRIMARY;
	case SITE_HOLD:
		return state->role != ROLE_UNMIRRORED;
	case SITE_SEND:
		return state_has(state, order->target) &&
		       (!*order->base || state_has(state, order->base));
	case SITE_RECEIVE:
		return may_receive(state, order);
	case SITE_GET_METADATA:
		return is_mirrored(state);
	case SITE_SET_METADATA:
		return state->role == ROLE_REPLICA && order->pairs;
	default:
		return false;
	}
}

int site_perform(struct site *site, struct order *order)
{
	int err;

	if (!is_allowed(site, order))
		return fail(site->error, -ESTALE,
			    "image '%s' is in no state for the step '%s'",
			    site->spec, verb_names[order->verb]);
	err = site->ops->perform[order->verb](site, order);
	if (order->verb == SITE_COMMIT)
		site->taker = NULL;
	return err;
}

json_object *order_to_json(const struct order *order)
{
	json_object *message = json_object_new_object();

	json_set_string(message, "verb", verb_names[order->verb]);
	json_set_string(message, "base", order->base);
	json_set_string(message, "target", order->target);
	json_set_bool(message, "resynced", order->resynced);
	json_set_string(message, "global_id", *order->id ? order->id : NULL);
	shape_to_json(message, &order->shape);
	json_set(message, "pairs", json_object_get(order->pairs));
	return message;
}

bool order_from_json(json_object *message, struct order *order)
{
	const char *id = json_get_string(message, "global_id");
	struct error ignored;
	u64 verb;

	if (parse_choice(verb_names, json_get_string(message, "verb") ?: "",
			 &verb, &ignored))
		return false;
	*order = (struct order){ .verb = verb,
				 .resynced = json_get_bool(message, "resynced"),
				 .pairs = json_get(message, "pairs") };
	return take_mirror_name(order->base,
				json_get_string(message, "base")) &&
	       take_mirror_name(order->target,
				json_get_string(message, "target")) &&
	       (!id || take_mirror_id(order->id, id)) &&
	       (!order->pairs ||
		json_object_is_type(order->pairs, json_type_object)) &&
	       (shape_from_json(message, &order->shape) ||
		(verb != SITE_SEND && verb != SITE_RECEIVE));
}
