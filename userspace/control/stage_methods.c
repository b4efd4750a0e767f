// SPDX-License-Identifier: GPL-2.0
/*
 * Stages and views get names that nobody can guess, and end with their client.
 */
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <uuid.h>

#include "control/describe.h"
#include "control/methods.h"
#include "image/snapshot.h"
#include "image/spec.h"
#include "image/stage.h"

struct loan {
	struct task hangup;
	struct call *call;
	struct catalog *catalog;
	bool view;
	struct spec asked;
	char *spec;
};

static void free_loan(struct loan *loan)
{
	free(loan->spec);
	free(loan);
}

static void end_loan(struct task *task)
{
	struct loan *loan = container_of(task, struct loan, hangup);

	(loan->view ? view_drop : stage_drop)(loan->catalog, loan->spec);
	free_loan(loan);
}

/* Gives NULL after it has refused the call. */
static struct loan *new_loan(struct call *call, const struct served *served,
			     bool view)
{
	struct spec asked, lent;
	struct loan *loan;
	uuid_t token;
	int err = spec_parse(call_spec(call), NULL, &asked, &call->error);

	if (!err && *asked.snap)
		err = fail(&call->error, -EINVAL,
			   "this command takes an image, not a snapshot");
	if (err) {
		call_finish(call, err);
		return NULL;
	}
	lent = asked;
	uuid_generate_random(token);
	uuid_unparse_lower(token, view ? lent.snap : lent.image);
	loan = xzalloc(sizeof(*loan));
	*loan = (struct loan){
		{ .run = end_loan }, call, served->catalog, view, asked,
		spec_text(&lent)
	};
	return loan;
}

static void describe_loan(struct call *call, const struct image_info *info,
			  const char *spec)
{
	json_object *result = call->result;

	describe_image(result, info);
	json_set_string(result, "spec", spec);
	json_set(result, "snapshots", json_object_new_array());
	describe_snapshots(json_get(result, "snapshots"), info, call->params);
}

static void note_writer(void *written, const struct opener *opener,
			bool holds_lock)
{
	*(bool *)written |= !opener->read_only;
}

/* No view can be made while a store is missing, when a backup matters most. */
static int lend_head(struct call *call, struct catalog *catalog)
{
	const struct image_info *info;
	bool written = false;
	char *spec;
	const int err =
		catalog_find(catalog, call_spec(call), &info, &call->error);

	if (err)
		return err;
	image_for_each_opener(info, note_writer, &written);
	if (written)
		return fail(
			&call->error, -EROFS,
			"'%s' is open for writing, and cannot be read at one instant while a store is missing or has failed: unmap it, or name a snapshot",
			call_spec(call));
	spec = info_id_spec(info);
	describe_loan(call, info, spec);
	json_set_bool(call->result, "live", true);
	free(spec);
	return 0;
}

static void lent(void *arg, int err)
{
	struct loan *loan = arg;
	struct call *call = loan->call;
	const struct image_info *info;

	err = err   ?:
		      catalog_find(loan->catalog, loan->spec, &info,
				   &call->error);
	if (err) {
		if (err == -EROFS && loan->view)
			err = lend_head(call, loan->catalog);
		free_loan(loan);
	} else {
		if (loan->view) { /* Its image may be renamed. */
			free(loan->spec);
			loan->spec = info_id_spec(info);
		}
		describe_loan(call, info, loan->spec);
		call_at_hangup(call, &loan->hangup);
	}
	call_finish(call, err);
}

static void create(struct call *call, void *context)
{
	struct image_options options;
	struct loan *loan;

	if (!call_options(call, context, &options))
		return;
	loan = new_loan(call, context, false);
	if (loan)
		stage_create(loan->catalog, loan->spec, loan->asked.image,
			     json_get_string(call->params, "parent"), &options,
			     &call->error, lent, loan);
}

static void open_stage(struct call *call, void *context)
{
	struct loan *loan = new_loan(call, context, false);
	const char *base = json_get_string(call->params, "mirror_base");
	uuid_t uuid;

	uuid_generate_random(uuid);
	if (loan && base)
		stage_create_on_replica(loan->catalog, loan->spec,
					call_spec(call), base, uuid,
					&call->error, lent, loan);
	else if (loan)
		stage_create_on(loan->catalog, loan->spec, call_spec(call),
				uuid, &call->error, lent, loan);
}

static void commit(struct call *call, void *context)
{
	const struct served *served = context;

	stage_commit(served->catalog, call_spec(call),
		     json_get_string(call->params, "snapshot"),
		     json_get_bool(call->params, "protect"), time(NULL),
		     &call->error, call_done, call);
}

static void open_view(struct call *call, void *context)
{
	struct loan *loan;

	if (call_await_fill(call, context, open_view))
		return;
	loan = new_loan(call, context, true);
	if (loan)
		view_create(loan->catalog, loan->spec, &call->error, lent,
			    loan);
}

const struct method stage_methods[] = {
	{ "urbd.stage.Commit", commit,
	  PARAMS(SPEC_PARAM, { "snapshot", PARAM_STRING, false },
		 { "protect", PARAM_BOOL, false }) },
	{ "urbd.stage.Create", create, CREATE_PARAMS },
	{ "urbd.stage.Open", open_stage,
	  PARAMS(SPEC_PARAM, { "mirror_base", PARAM_STRING, false }) },
	{ "urbd.view.Open", open_view,
	  PARAMS(SPEC_PARAM, { "from_snap", PARAM_STRING, false }) },
	{ 0 },
};
