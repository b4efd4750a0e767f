// SPDX-License-Identifier: GPL-2.0
/*
 * What someone else writes to a copy in Ceph would be mixed into the image, and
 * rbd's habit is to use the destination from prepare on. So the copy has
 * another name until the last moment of the commit.
 *
 * A finished copy still invites a trial mount. So execute ends with a mark on
 * it, and nothing is copied while that exists: any change since then is someone
 * else's. The mark is also there from before the rename until after the switch,
 * since a kill between those leaves the copy under its final name.
 */
#include <stdlib.h>
#include <string.h>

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
	shuttle->error = shuttle->grounds;
	shuttle_end(shuttle, shuttle->verdict);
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
		     "someone else has changed the copy for '%s': 'urbd migration abort' removes it, and keeps '%s' as it is",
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

static void rename_copy(struct shuttle *shuttle, const char *name,
			shuttle_fn *next)
{
	free(shuttle->name);
	shuttle->name = xstrdup(name);
	shuttle_call(shuttle, DESTINATION,
		     (struct remote_call){
			     .verb = REMOTE_RENAME,
			     .key = shuttle->name,
			     .value = final_name(shuttle->migration->saved) },
		     next);
}

/* It costs nothing if the copy has that name already. */
static void veil(struct shuttle *shuttle, shuttle_fn *next)
{
	char *name = interim_name(shuttle->migration->saved);

	rename_copy(shuttle, name, next);
	free(name);
}

static void inspect(struct shuttle *shuttle)
{
	shuttle->unveiled = false;
	shuttle_call(shuttle, DESTINATION,
		     (struct remote_call){ .verb = REMOTE_LIST_SNAPS }, listed);
}

void guard_relieve(struct shuttle *shuttle)
{
	if (is_outward(shuttle->migration))
		veil(shuttle, inspect);
	else
		inspect(shuttle);
}

static void unveil(struct shuttle *shuttle)
{
	shuttle->unveiled = true;
	rename_copy(shuttle, final_name(shuttle->migration->saved),
		    shuttle->then);
}

void guard_unveil(struct shuttle *shuttle, shuttle_fn *next)
{
	shuttle->then = next;
	if (is_outward(shuttle->migration))
		call_on_guard(shuttle, REMOTE_CREATE_SNAP, unveil);
	else
		next(shuttle);
}

static void take_back(struct shuttle *shuttle)
{
	veil(shuttle, posted);
}

void guard_withdraw(struct shuttle *shuttle, int err)
{
	shuttle_release_writes(shuttle);
	shuttle->verdict = err;
	shuttle->grounds = shuttle->error;
	if (is_outward(shuttle->migration))
		shuttle_open(shuttle, DESTINATION, take_back);
	else
		posted(shuttle);
}
