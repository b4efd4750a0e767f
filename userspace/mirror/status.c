// SPDX-License-Identifier: GPL-2.0
#include "image/replica.h"
#include "mirror/role.h"
#include "mirror/status.h"

static void set_state(json_object *object, const char *state,
		      const char *description)
{
	json_set_string(object, "state", state);
	json_set_string(object, "description", description);
}

static void describe_route(json_object *site, const struct route *route)
{
	struct error text;

	json_set_string(site, "site_name",
			json_get_string(route->peer, "site_name"));
	json_set_string(site, "mirror_uuids",
			json_get_string(route->peer, "uuid"));
	fail(&text, 0, "copying, %u%% complete", route->percent);
	if (route->copying)
		set_state(site, "up+syncing", text.text);
	else if (!route->visited)
		set_state(site, "down+unknown", "not reached yet");
	else if (route->err)
		set_state(site, "up+error", route->message);
	else
		set_state(site,
			  route->peer_is_primary ? "up+stopped" :
						   "up+replaying",
			  route->message);
	json_set_u64(site, "last_update", route->visited);
	json_set_u64(site, "last_success", route->succeeded);
	json_set_u64(site, "bytes", route->bytes);
	json_set_bool(site, "failing", route->err);
	json_set_bool(site, "primary", route->peer_is_primary);
}

static void describe_callers(json_object *list, const struct image_info *info)
{
	json_object *sites = mirror_read_sites(info);

	json_object_object_foreach(sites, id, hold) {
		json_object *site;

		if (json_get(hold, "peer"))
			continue;
		site = json_append(list);
		json_set_string(site, "site_name",
				json_get_string(hold, "site_name") ?: id);
		set_state(site, "up+unknown",
			  "that site calls this one, and has the status");
	}
	json_object_put(sites);
}

static void describe_snapshots(json_object *list, const struct image_info *info)
{
	while ((info = next_mirror_snapshot(info))) {
		json_object *entry = json_append(list);

		json_set_u64(entry, "id", info->snap_id);
		json_set_string(entry, "name", info->snap);
		json_set_bool(entry, "demoted",
			      mirror_name_is_demoted(info->snap));
		json_set_u64(entry, "timestamp", info->created);
	}
}

static const struct route *failing_route(const struct mirrored *image,
					 bool split)
{
	const struct route *route;

	list_for_each_entry(route, &image->routes, link) {
		if (!route->retired && route->err &&
		    (route->err == -ESPLIT) == split)
			break;
	}
	return route;
}

static void describe_own(json_object *object, const struct mirrored *image,
			 const struct image_info *info)
{
	if (image->snapshot_err)
		set_state(object, "up+error", image->error.text);
	else if (image_mirror_note(info, MIRROR_RESYNC))
		set_state(object, "up+starting_replay", "waiting for a resync");
	else if (failing_route(image, true))
		set_state(object, "up+error", "split-brain");
	else if (!image_is_replica(info))
		set_state(object, "up+stopped", "local image is primary");
	else if (mirror_name_is_demoted(last_mirror_snapshot(info)->snap))
		set_state(object, "up+unknown",
			  "the primary was demoted: any site may be promoted");
	else
		set_state(object, "up+replaying", "local image is a replica");
}

void mirror_describe(json_object *object, const struct mirrored *image,
		     const struct image_info *info)
{
	json_object *sites = json_object_new_array();
	const struct route *route;

	json_set_string(object, "name", info->name);
	json_set_string(object, "spec", image->spec);
	json_set_string(object, "global_id",
			image_mirror_note(info, MIRROR_ID));
	json_set_bool(object, "primary", !image_is_replica(info));
	describe_own(object, image, info);
	json_set_u64(object, "last_update",
		     last_mirror_snapshot(info)->created);
	json_set_u64(object, "next_snapshot", image->tick);
	list_for_each_entry(route, &image->routes, link) {
		if (!route->retired)
			describe_route(json_append(sites), route);
	}
	describe_callers(sites, info);
	json_set(object, "peer_sites", sites);
	json_set(object, "snapshots", json_object_new_array());
	describe_snapshots(json_get(object, "snapshots"), info);
}

void mirror_describe_role(json_object *object, const struct image_info *info)
{
	const char *id = image_mirror_note(info, MIRROR_ID);
	json_object *role;

	if (!id)
		return;
	role = json_object_new_object();
	json_set_string(role, "mode", "snapshot");
	json_set_string(role, "state", "enabled");
	json_set_string(role, "global_id", id);
	json_set_bool(role, "primary", !image_is_replica(info));
	json_set(object, "mirroring", role);
}

bool mirrors_trouble(struct mirrors *mirrors, bool split, struct error *text)
{
	const struct mirrored *image = NULL;
	struct error one;
	u32 count = 0;

	while ((image = mirrors_next(mirrors, image))) {
		const struct route *route = failing_route(image, split);

		if (route)
			fail(&one, 0, "'%s' with peer '%s': %s", image->spec,
			     json_get_string(route->peer, "site_name"),
			     route->message);
		else if (!split && image->snapshot_err)
			fail(&one, 0, "'%s' lacks its scheduled snapshot: %s",
			     image->spec, image->error.text);
		else
			continue;
		count++;
	}
	if (count == 1)
		*text = one;
	else if (count)
		fail(text, 0,
		     "%u images, which 'urbd mirror pool status --verbose' lists; among them %s",
		     count, one.text);
	return count;
}
