// SPDX-License-Identifier: GPL-2.0
/*
 * Between execute and commit, a copy in Ceph looks like any image, and invites
 * a trial mount. What that wrote would be mixed into the image at the commit.
 * So execute ends with a mark on the copy, and nothing is copied while that
 * exists: any change since then is someone else's.
 */
#include <stdlib.h>

#include "migration/shuttle.h"

static void call_on_guard(struct shuttle *shuttle, enum remote_verb verb,
			  shuttle_fn *next)
{
	char *name = mark_name(shuttle->migration, 0);

	shuttle_call(shuttle, DESTINATION,
		     (struct remote_call){ .verb = verb, .snap = name }, next);
	free(name);
}

static void posted(struct shuttle *shuttle)
{
	shuttle_end(shuttle, 0);
}

void guard_post(struct shuttle *shuttle)
{
	if (is_outward(shuttle->migration))
		call_on_guard(shuttle, REMOTE_CREATE_SNAP, posted);
	else
		posted(shuttle);
}

static void refuse(struct shuttle *shuttle)
{
	shuttle_end(
		shuttle,
		fail(&shuttle->error, -ESTALE,
		     "someone else has changed the copy '%s': 'urbd migration abort' removes it, and keeps '%s' as it is",
		     shuttle->ends[DESTINATION]->address,
		     shuttle->migration->image->spec));
}

static void compared(struct shuttle *shuttle)
{
	if (shuttle->differs)
		refuse(shuttle);
	else
		call_on_guard(shuttle, REMOTE_REMOVE_SNAP, rounds_survey);
}

static void listed(struct shuttle *shuttle)
{
	const struct remote_snap *snap = shuttle->call.snaps;
	size_t left = shuttle->call.count;

	for (; left && !is_mark(shuttle->migration, snap->name); left--)
		snap++;
	if (!left)
		rounds_survey(shuttle);
	else if (left > 1 ||
		 snap->size != shuttle->ends[DESTINATION]->info.size)
		refuse(shuttle);
	else
		shuttle_compare(shuttle, DESTINATION, snap->name, compared);
}

void guard_relieve(struct shuttle *shuttle)
{
	shuttle_call(shuttle, DESTINATION,
		     (struct remote_call){ .verb = REMOTE_LIST_SNAPS }, listed);
}
