// SPDX-License-Identifier: GPL-2.0
/* This machine's daemon as a site. What it receives goes into a stage. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/image.h"
#include "cli/metadata.h"
#include "cli/mirror/site.h"
#include "cli/origin.h"
#include "image/config.h"
#include "image/features.h"

struct local_site {
	struct site site;
	struct client *client; /* the visit lasts as long */
	struct draft draft;
	struct order receiving;
};

static struct local_site *local_of(struct site *site)
{
	return container_of(site, struct local_site, site);
}

static int ask(struct site *site, const char *method, json_object *params)
{
	json_object *result;
	int err = client_ask(local_of(site)->client, method, params, &result,
			     site->error);

	if (err)
		return err;
	if (!state_from_json(result, &site->state))
		err = fail(site->error, -EBADMSG,
			   "the mirror of '%s' is damaged: disable it",
			   site->spec);
	json_object_put(result);
	return err;
}

static int open_visit(struct site *site, struct order *order)
{
	const int err = client_open(&local_of(site)->client, site->error);
	json_object *params;

	if (err)
		return err;
	params = params_about(site->spec);
	json_set_string(params, "site", site->other.site);
	return ask(site, "urbd.mirror.Visit", params);
}

static int snapshot(struct site *site, struct order *order)
{
	return ask(site, "urbd.mirror.Snapshot", params_about(site->spec));
}

static json_object *hold_params(const struct site *site, const char *spec,
				const struct order *order)
{
	json_object *params = params_about(spec);

	json_set_string(params, "site", site->other.site);
	json_set_string(params, "site_name", site->other.name);
	json_set_string(params, "peer", site->other.peer);
	json_set_string(params, "base", order->base);
	json_set_string(params, "target", order->target);
	json_set_bool(params, "resynced", order->resynced);
	return params;
}

static int hold(struct site *site, struct order *order)
{
	return ask(site, "urbd.mirror.Hold",
		   hold_params(site, site->spec, order));
}

static int send_changes(struct site *site, struct order *order)
{
	struct diff_query query = { .from_snap =
					    *order->base ? order->base : NULL };
	char *spec = format_text("%s@%s", site->spec, order->target);
	struct progress progress = { .quiet = true };
	struct origin origin;
	int err = origin_open(&origin, spec, false, site->error);

	err = err ?: origin_send(&origin, 0, &query, order->taker, &progress);
	origin_close(&origin);
	free(spec);
	return err;
}

static int start_image(struct local_site *local, const struct order *order)
{
	const struct shape shape = {
		.size = order->shape.size,
		.order = order->shape.order,
		.stripe_unit = order->shape.stripe_unit,
		.stripe_count = order->shape.stripe_count,
		.features = order->shape.features & FEATURES_SUPPORTED,
	};

	return draft_create(&local->draft, local->site.spec, &shape, NULL);
}

static int start_changes(struct local_site *local, const struct order *order)
{
	struct draft *draft = &local->draft;
	int err = draft_open_replica(draft, local->site.spec, order->base);

	if (!err && !*order->base)
		err = draft_resize(draft, 0);
	return err ?: draft_resize(draft, order->shape.size);
}

static int receive(struct site *site, struct order *order)
{
	struct local_site *local = local_of(site);

	local->receiving = *order;
	local->draft = (struct draft){ .error = site->error,
				       .sparse_size = BLOCK_BYTES,
				       .blank = !*order->base };
	site->taker = &local->draft.taker;
	return site->state.role == ROLE_ABSENT ? start_image(local, order) :
						 start_changes(local, order);
}

/* So the image is a replica, with its snapshot, from its first instant. */
static int adopt(struct local_site *local)
{
	const struct order *order = &local->receiving;
	const int err = draft_snapshot(&local->draft, order->target, false);
	json_object *params;

	if (err)
		return err;
	params = hold_params(&local->site, local->draft.spec, order);
	json_set_string(params, "global_id", order->id);
	return client_ask(local->client, "urbd.mirror.Hold", params, NULL,
			  local->site.error);
}

static int commit(struct site *site, struct order *order)
{
	struct local_site *local = local_of(site);
	struct diff_header end = { 0 };

	if (site->state.role == ROLE_ABSENT)
		return draft_end(&local->draft, adopt(local), NULL);
	memcpy(end.to, local->receiving.target, MIRROR_NAME_BYTES);
	return draft_end(&local->draft, 0, &end);
}

static int get_metadata(struct site *site, struct order *order)
{
	return metadata_fetch(site->spec, &order->pairs, site->error);
}

static int set_metadata(struct site *site, struct order *order)
{
	int err = 0;

	json_object_object_foreach(order->pairs, key, value) {
		if (!err && !has_prefix(key, CONFIG_PREFIX))
			err = metadata_put(site->spec, key,
					   json_object_get_string(value),
					   site->error);
	}
	return err;
}

static void close_site(struct site *site)
{
	struct local_site *local = local_of(site);

	if (site->taker)
		draft_end(&local->draft, -ECANCELED, NULL);
	if (local->client)
		client_close(local->client);
	free(local);
}

static const struct site_ops local_ops = {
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

struct site *local_site_new(const char *spec, struct error *error)
{
	return site_new(sizeof(struct local_site), &local_ops, spec, error);
}
