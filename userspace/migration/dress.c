// SPDX-License-Identifier: GPL-2.0
/*
 * Giving the destination what is not data: the protection of its snapshots, and
 * metadata. Only differences travel, so a second try is short.
 */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "image/config.h"
#include "migration/shuttle.h"

static json_object *take_json(struct shuttle *shuttle)
{
	json_object *json = shuttle->call.json;

	shuttle->call.json = NULL;
	return json;
}

static void send_edit(struct shuttle *shuttle);

/* Ceph refuses the options that only urbd has. */
static void edit_sent(struct shuttle *shuttle)
{
	if (shuttle->result)
		report(REPORT_WARNING, "the option '%s' of '%s' stays behind",
		       shuttle->call.key, shuttle->migration->image->spec);
	json_object_object_del(shuttle->edits, shuttle->call.key);
	send_edit(shuttle);
}

static void send_edit(struct shuttle *shuttle)
{
	struct json_object_iterator first =
		json_object_iter_begin(shuttle->edits);
	struct remote_call call = { .verb = REMOTE_SET_META };

	if (!json_object_object_length(shuttle->edits)) {
		shuttle->then(shuttle);
		return;
	}
	call.key = json_object_iter_peek_name(&first);
	call.value = json_get_string(shuttle->edits, call.key);
	if (has_prefix(call.key, CONFIG_PREFIX))
		shuttle->tolerated = -EINVAL;
	shuttle_call(shuttle, DESTINATION, call, edit_sent);
}

static void plan_edits(struct shuttle *shuttle)
{
	json_object *present = take_json(shuttle);

	json_object_put(shuttle->edits);
	shuttle->edits = json_object_new_object();
	json_object_object_foreach(present, old, unused) {
		if (!json_get(shuttle->metadata, old))
			json_set(shuttle->edits, old, NULL);
	}
	json_object_object_foreach(shuttle->metadata, key, value) {
		if (!json_object_equal(value, json_get(present, key)))
			json_set(shuttle->edits, key, json_object_get(value));
	}
	json_object_put(present);
	send_edit(shuttle);
}

static void fetched(struct shuttle *shuttle)
{
	json_object_put(shuttle->metadata);
	shuttle->metadata = take_json(shuttle);
	shuttle_call(shuttle, DESTINATION,
		     (struct remote_call){ .verb = REMOTE_GET_META },
		     plan_edits);
}

static void list_copies(struct shuttle *shuttle);

/* Ends with the first snapshot that differs, and then looks again. */
static void copies_listed(struct shuttle *shuttle)
{
	const struct remote_snap *copies = shuttle->call.snaps;
	const size_t count = shuttle->call.count;
	size_t next = 0;

	for (size_t i = 0; i < shuttle->nr_snaps; i++) {
		const struct remote_snap *snap = &shuttle->snaps[i];

		if (is_mark(shuttle->migration, snap->name))
			continue;
		if (next == count || copies[next].size != snap->size ||
		    strcmp(copies[next].name, snap->name) != 0) {
			rounds_start_over(shuttle, DESTINATION);
			return;
		}
		if (copies[next++].protected == snap->protected)
			continue;
		shuttle_call(shuttle, DESTINATION,
			     (struct remote_call){
				     .verb = snap->protected ?
						     REMOTE_PROTECT_SNAP :
						     REMOTE_UNPROTECT_SNAP,
				     .snap = snap->name },
			     list_copies);
		return;
	}
	shuttle_call(shuttle, SOURCE,
		     (struct remote_call){ .verb = REMOTE_GET_META }, fetched);
}

static void list_copies(struct shuttle *shuttle)
{
	shuttle_call(shuttle, DESTINATION,
		     (struct remote_call){ .verb = REMOTE_LIST_SNAPS },
		     copies_listed);
}

void dress(struct shuttle *shuttle, shuttle_fn *then)
{
	shuttle->then = then;
	list_copies(shuttle);
}
