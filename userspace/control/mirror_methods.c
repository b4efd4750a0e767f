// SPDX-License-Identifier: GPL-2.0
/* Mirrored images: what users do to them, and what visits do. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "control/methods.h"
#include "control/vigil.h"
#include "image/replica.h"
#include "image/spec.h"
#include "mirror/peer.h"
#include "mirror/role.h"
#include "mirror/status.h"

/* A call about one image. It may outlast the call as a lock on that. */
struct matter {
	struct call *call;
	struct served *served;
	char *spec; /* in full, and by its name */
	char own_site[SITE_ID_BYTES];

	struct list link;
	struct task hangup;
	char site[SITE_ID_BYTES];

	struct mirror_watch watch;
	struct vigil vigil;
};

/*
 * One visit at a time between two sites, or each would undo the other's holds.
 */
static struct list visits = { &visits, &visits };

/* Gives NULL after it has refused the call. */
static struct matter *begin(struct call *call, struct served *served)
{
	char store[UUID_STR_LEN];
	struct matter *matter;
	struct spec spec;
	int err = spec_parse(call_spec(call), NULL, &spec, &call->error);

	if (!err && (*spec.snap || spec_id(&spec) || is_ceph_spec(spec.pool)))
		err = fail(&call->error, -EINVAL,
			   "this command takes the name of a local image");
	if (err) {
		call_finish(call, err);
		return NULL;
	}
	matter = xzalloc(sizeof(*matter));
	matter->call = call;
	matter->served = served;
	matter->spec = spec_text(&spec);
	uuid_unparse_lower(catalog_store_uuid(served->catalog), store);
	snprintf(matter->own_site, sizeof(matter->own_site), "%s/%s", store,
		 spec.pool);
	return matter;
}

static void release(struct matter *matter)
{
	free(matter->spec);
	free(matter);
}

static void end(struct matter *matter, int err)
{
	call_finish(matter->call, err);
	release(matter);
}

static const char *pool_of(const struct matter *matter)
{
	return matter->own_site + UUID_STR_LEN;
}

/* Gives the image, or NULL if there is none. */
static const struct image_info *find(const struct matter *matter)
{
	const struct image_info *info;

	return catalog_find(matter->served->catalog, matter->spec, &info,
			    &matter->call->error) ?
		       NULL :
		       info;
}

static void tell_state(const struct matter *matter)
{
	const struct image_info *info = find(matter);
	struct mirror_state state = { .role = ROLE_ABSENT };

	if (info)
		mirror_read_state(info, &state);
	memcpy(state.site, matter->own_site, sizeof(state.site));
	state_to_json(matter->call->result, &state);
}

static void changed(void *arg, int err)
{
	struct matter *matter = arg;

	if (!err)
		tell_state(matter);
	/* A stage is followed under its own name, once it has one. */
	if (!err && !call_string(matter->call, "global_id"))
		mirrors_follow(matter->served->mirrors, matter->spec);
	end(matter, err);
}

static int read_hold(struct call *call, struct mirror_request *request)
{
	const char *peer = call_string(call, "peer"),
		   *id = call_string(call, "global_id");

	if (label_check(call_string(call, "site_name"), "site", &call->error))
		return -EINVAL;
	name_copy(request->site_name, call_string(call, "site_name"));
	request->resynced = json_get_bool(call->params, "resynced");
	if (take_site_id(request->site, call_string(call, "site")) &&
	    take_mirror_name(request->base, call_string(call, "base")) &&
	    take_mirror_name(request->target, call_string(call, "target")) &&
	    (!peer || take_mirror_id(request->peer, peer)) &&
	    (!id || take_mirror_id(request->id, id)))
		return 0;
	return fail(&call->error, -EINVAL, "the hold is malformed");
}

static void change(struct call *call, struct served *served,
		   enum mirror_verb verb)
{
	struct mirror_request request = {
		.verb = verb,
		.force = json_get_bool(call->params, "force"),
		.now = time(NULL),
	};
	struct matter *matter = begin(call, served);
	int err;

	if (!matter)
		return;
	err = verb == MIRROR_HOLD ? read_hold(call, &request) : 0;
	if (!err && (verb == MIRROR_ENABLE || *request.id) &&
	    !mirrors_find(served->mirrors, matter->spec))
		err = mirrors_check_room(served->mirrors, &call->error);
	if (err)
		end(matter, err);
	else
		mirror_change(served->catalog, matter->spec, &request,
			      &call->error, changed, matter);
}

static void enable(struct call *call, void *served)
{
	change(call, served, MIRROR_ENABLE);
}

static void disable(struct call *call, void *served)
{
	change(call, served, MIRROR_DISABLE);
}

static void snapshot(struct call *call, void *served)
{
	change(call, served, MIRROR_SNAPSHOT);
}

static void promote(struct call *call, void *served)
{
	change(call, served, MIRROR_PROMOTE);
}

static void demote(struct call *call, void *served)
{
	change(call, served, MIRROR_DEMOTE);
}

static void resync(struct call *call, void *served)
{
	change(call, served, MIRROR_ASK_RESYNC);
}

static void hold(struct call *call, void *served)
{
	change(call, served, MIRROR_HOLD);
}

static void end_visit(struct task *task)
{
	struct matter *matter = container_of(task, struct matter, hangup);

	list_del(&matter->link);
	mirrors_follow(matter->served->mirrors, matter->spec);
	release(matter);
}

static int check_visit(struct matter *matter)
{
	struct call *call = matter->call;
	const struct matter *other;

	if (!take_site_id(matter->site, call_string(call, "site")))
		return fail(&call->error, -EINVAL, "the site is malformed");
	if (!strcmp(matter->site, matter->own_site))
		return fail(
			&call->error, -ELOOP,
			"the peer leads to this very store, or to a copy of it: check its command");
	list_for_each_entry(other, &visits, link) {
		if (!strcmp(other->spec, matter->spec) &&
		    !strcmp(other->site, matter->site))
			return fail(&call->error, -EALREADY,
				    "another transfer of '%s' is under way",
				    matter->spec);
	}
	return pool_check_mirrored(matter->served->catalog, pool_of(matter),
				   NULL, &call->error);
}

static void open_visit(struct call *call, void *served)
{
	struct matter *matter = begin(call, served);
	int err;

	if (!matter)
		return;
	err = check_visit(matter);
	if (err) {
		end(matter, err);
		return;
	}
	tell_state(matter);
	list_add_tail(&visits, &matter->link);
	matter->hangup.run = end_visit;
	call_at_hangup(call, &matter->hangup);
	call_finish(call, 0);
}

static int refuse_unmirrored(const struct matter *matter)
{
	const struct mirror_state state = { .role = ROLE_UNMIRRORED };

	return mirror_check(&state, MIRROR_HOLD, false, matter->spec,
			    &matter->call->error);
}

static int look(struct vigil *vigil, u32 *percent)
{
	return mirror_watch_state(
		&container_of(vigil, struct matter, vigil)->watch, percent,
		&vigil->call->error);
}

static void synced(struct vigil *vigil, int err)
{
	struct matter *matter = container_of(vigil, struct matter, vigil);

	mirror_watch_end(&matter->watch);
	end(matter, err);
}

static void sync_now(struct call *call, void *served)
{
	struct matter *matter = begin(call, served);
	const struct image_info *info = matter ? find(matter) : NULL;

	if (!matter)
		return;
	if (info && !image_mirror_note(info, MIRROR_ID)) {
		end(matter, refuse_unmirrored(matter));
		return;
	}
	mirror_watch_begin(matter->served->mirrors, matter->spec,
			   json_get_bool(call->params, "joins"),
			   &matter->watch);
	matter->vigil = (struct vigil){
		.call = call,
		.sched = matter->served->sched,
		.work = "mirroring",
		.resumes = true,
		.look = look,
		.done = synced,
	};
	vigil_start(&matter->vigil, 0);
}

static void status(struct call *call, void *served)
{
	struct matter *matter = begin(call, served);
	const struct image_info *info = matter ? find(matter) : NULL;
	struct mirrors *mirrors = ((struct served *)served)->mirrors;

	if (!matter)
		return;
	if (!info || !last_mirror_snapshot(info)) {
		end(matter, info ? refuse_unmirrored(matter) : -ENOENT);
		return;
	}
	mirrors_follow(mirrors, matter->spec);
	mirror_describe(call->result, mirrors_find(mirrors, matter->spec),
			info);
	end(matter, 0);
}

#define FORCE_PARAMS PARAMS(SPEC_PARAM, { "force", PARAM_BOOL, false })

const struct method mirror_methods[] = {
	{ "urbd.mirror.Demote", demote, PARAMS(SPEC_PARAM) },
	{ "urbd.mirror.Disable", disable, FORCE_PARAMS },
	{ "urbd.mirror.Enable", enable, PARAMS(SPEC_PARAM) },
	{ "urbd.mirror.Hold", hold,
	  PARAMS(SPEC_PARAM, { "site", PARAM_STRING, true },
		 { "site_name", PARAM_STRING, true },
		 { "peer", PARAM_STRING, false },
		 { "base", PARAM_STRING, false },
		 { "target", PARAM_STRING, false },
		 { "resynced", PARAM_BOOL, false },
		 { "global_id", PARAM_STRING, false }) },
	{ "urbd.mirror.Promote", promote, FORCE_PARAMS },
	{ "urbd.mirror.Resync", resync, PARAMS(SPEC_PARAM) },
	{ "urbd.mirror.Snapshot", snapshot, PARAMS(SPEC_PARAM) },
	{ "urbd.mirror.Status", status, PARAMS(SPEC_PARAM) },
	{ "urbd.mirror.Sync", sync_now,
	  PARAMS(SPEC_PARAM, { "joins", PARAM_BOOL, false }) },
	{ "urbd.mirror.Visit", open_visit,
	  PARAMS(SPEC_PARAM, { "site", PARAM_STRING, true }) },
	{ 0 },
};
