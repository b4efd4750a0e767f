// SPDX-License-Identifier: GPL-2.0
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/image.h"
#include "cli/mirror/ceph_site.h"
#include "cli/mirror/commands.h"
#include "cli/mirror/serve.h"
#include "cli/operands.h"
#include "cli/output.h"
#include "cli/quiesce.h"
#include "control/client.h"
#include "control/cluster.h"
#include "image/spec.h"

/* A daemon's visit may get in the way of a change in Ceph. */
#define CEPH_TRIES 5

static const char *const methods[] = {
	[MIRROR_ENABLE] = "urbd.mirror.Enable",
	[MIRROR_DISABLE] = "urbd.mirror.Disable",
	[MIRROR_SNAPSHOT] = "urbd.mirror.Snapshot",
	[MIRROR_PROMOTE] = "urbd.mirror.Promote",
	[MIRROR_DEMOTE] = "urbd.mirror.Demote",
	[MIRROR_ASK_RESYNC] = "urbd.mirror.Resync",
};

/* Close *@site even after a failure. */
static int open_in_ceph(const char *spec, struct site **site,
			struct error *error)
{
	json_object *call = json_object_new_object();
	int err;

	cluster_attach(call);
	*site = ceph_site_new(spec, json_get(call, "ceph"), 0, error);
	json_object_put(call);
	err = site_perform(*site, &(struct order){ .verb = SITE_OPEN });
	if (!err && (*site)->state.role == ROLE_ABSENT)
		err = fail(error, -ENOENT, "image '%s' does not exist", spec);
	return err;
}

static int change_in_ceph(const char *spec, enum mirror_verb verb, bool force,
			  struct error *error)
{
	int err = -EALREADY;

	for (u32 i = 0; i < CEPH_TRIES && (err == -EALREADY || err == -ENOLCK);
	     i++) {
		struct site *site;

		err = open_in_ceph(spec, &site, error) ?:
			      ceph_site_change(site, verb, force);
		site_close(site);
	}
	return err;
}

static int await_visits(const struct args *args, const char *spec, bool joins,
			struct error *error)
{
	json_object *params = params_about(spec);

	fflush(stdout);
	json_set_bool(params, "joins", joins);
	return call_with_progress(args, "Mirroring image", "urbd.mirror.Sync",
				  params, NULL, error);
}

/* Another site may have been promoted since this one last heard. */
static int check_with_peers(const char *spec, struct error *error)
{
	json_object *status = NULL, *site;
	struct error why;
	int err = client_call("urbd.mirror.Status", params_about(spec), &status,
			      error);
	const bool primary = json_get_bool(status, "primary");

	json_object_put(status);
	if (err || primary)
		return err;
	err = client_call("urbd.mirror.Sync", params_about(spec), NULL, &why);
	if (err && err != -ENOTCONN)
		return fail(
			error, -EBUSY,
			"cannot make sure that no other site has '%s' as primary: %s; if that site is lost, pass --force",
			spec, why.text);
	err = client_call("urbd.mirror.Status", params_about(spec), &status,
			  error);
	if (err)
		return err;
	json_for_each(site, json_get(status, "peer_sites")) {
		if (json_get_bool(site, "primary"))
			err = fail(
				error, -EBUSY,
				"image '%s' is primary at '%s': demote it there first",
				spec, json_get_string(site, "site_name"));
	}
	json_object_put(status);
	return err;
}

static int snapshot_quiesced(const struct args *args, const char *spec,
			     struct error *error)
{
	json_object *images = json_object_new_array(),
		    *params = params_about(spec);
	int err;

	json_append_string(images, spec);
	err = quiesced_call(args, images, methods[MIRROR_SNAPSHOT], params,
			    error);
	json_object_put(params);
	json_object_put(images);
	return err;
}

int mirror_image_change(const struct args *args, const char *spec,
			enum mirror_verb verb, struct error *error)
{
	const bool force = args_value(args, "force");
	json_object *params;

	if (is_ceph_spec(spec))
		return change_in_ceph(spec, verb, force, error);
	if (verb == MIRROR_SNAPSHOT)
		return snapshot_quiesced(args, spec, error);
	if (verb == MIRROR_PROMOTE && !force) {
		const int err = check_with_peers(spec, error);

		if (err)
			return err;
	}
	params = params_about(spec);
	if (force)
		json_set_bool(params, "force", true);
	return client_call(methods[verb], params, NULL, error);
}

static int take_only_image(const struct args *args, char **spec,
			   struct error *error)
{
	struct operands operands = { args, error, 0 };

	return take_image(&operands, spec) ?: take_no_more(&operands);
}

static int check_wait(const struct args *args, const char *spec,
		      struct error *error)
{
	if (!args_value(args, "wait") || !is_ceph_spec(spec))
		return 0;
	return fail(
		error, -EINVAL,
		"--wait is for a local image: run 'urbd mirror image sync' on the replica afterwards");
}

static int print_snapshot_id(const char *spec, struct error *error)
{
	json_object *status, *each, *last = NULL;
	const int err = client_call("urbd.mirror.Status", params_about(spec),
				    &status, error);

	if (err)
		return err;
	json_for_each(each, json_get(status, "snapshots"))
		last = each;
	printf("Snapshot ID: %llu\n", json_get_u64(last, "id"));
	json_object_put(status);
	return 0;
}

static int carry_out(const struct args *args, const char *spec,
		     enum mirror_verb verb, const char *done,
		     struct error *error)
{
	int err = check_wait(args, spec, error) ?:
			  mirror_image_change(args, spec, verb, error);

	if (!err && done)
		puts(done);
	else if (!err && !is_ceph_spec(spec))
		err = print_snapshot_id(spec, error);
	if (!err && args_value(args, "wait"))
		err = await_visits(args, spec, true, error);
	return err;
}

static int change(const struct args *args, enum mirror_verb verb,
		  const char *done, struct error *error)
{
	char *spec = NULL;
	const int err = take_only_image(args, &spec, error) ?:
				carry_out(args, spec, verb, done, error);

	free(spec);
	return err;
}

static int enable(const struct args *args, struct error *error)
{
	struct operands operands = { args, error, 0 };
	const char *mode = NULL;
	char *spec = NULL;
	int err = take_image(&operands, &spec);

	if (!err && !take_path(&operands, NULL, "mode", &mode) &&
	    strcasecmp(mode, "snapshot") != 0)
		err = fail(
			error, -EINVAL,
			"the mode '%s' is not supported: urbd mirrors by 'snapshot'",
			mode);
	err = err ?: take_no_more(&operands);
	err = err   ?:
		      carry_out(args, spec, MIRROR_ENABLE, "Mirroring enabled",
				error);
	free(spec);
	return err;
}

static int disable(const struct args *args, struct error *error)
{
	return change(args, MIRROR_DISABLE, "Mirroring disabled", error);
}

static int snapshot(const struct args *args, struct error *error)
{
	return change(args, MIRROR_SNAPSHOT, NULL, error);
}

static int promote(const struct args *args, struct error *error)
{
	return change(args, MIRROR_PROMOTE, "Image promoted to primary", error);
}

static int demote(const struct args *args, struct error *error)
{
	return change(args, MIRROR_DEMOTE, "Image demoted to non-primary",
		      error);
}

static int resync(const struct args *args, struct error *error)
{
	return change(args, MIRROR_ASK_RESYNC,
		      "Flagged image for resync from primary", error);
}

static int sync_now(const struct args *args, struct error *error)
{
	char *spec = NULL;
	int err = take_only_image(args, &spec, error);

	err = err ?: await_visits(args, spec, false, error);
	free(spec);
	return err;
}

static void describe_state(json_object *status, const struct site *site)
{
	const struct mirror_state *state = &site->state;
	const bool primary = state->role == ROLE_PRIMARY;

	json_set_string(status, "name", strrchr(site->spec, '/') + 1);
	json_set_string(status, "global_id", state->id);
	json_set_bool(status, "primary", primary);
	json_set_string(status, "state",
			state->changed ? "up+error" :
			primary	       ? "up+stopped" :
					 "up+replaying");
	json_set_string(status, "description",
			state->resync  ? "waiting for a resync" :
			state->changed ? "split-brain" :
			primary	       ? "local image is primary" :
					 "local image is a replica");
	json_set(status, "snapshots", json_object_new_array());
	for (u32 i = 0; i < state->count; i++) {
		json_object *entry = json_append(json_get(status, "snapshots"));

		json_set_string(entry, "name", state->snapshots[i]);
		json_set_bool(entry, "demoted",
			      mirror_name_is_demoted(state->snapshots[i]));
	}
}

static int status_in_ceph(const char *spec, json_object **status,
			  struct error *error)
{
	struct site *site;
	const int err = open_in_ceph(spec, &site, error) ?:
				mirror_check(&site->state, MIRROR_HOLD, false,
					     spec, error);

	*status = json_object_new_object();
	if (!err)
		describe_state(*status, site);
	site_close(site);
	return err;
}

static int show_status(const struct args *args, struct error *error)
{
	json_object *status = NULL;
	char *spec = NULL;
	int err = take_only_image(args, &spec, error);

	if (!err && is_ceph_spec(spec))
		err = status_in_ceph(spec, &status, error);
	else if (!err)
		err = client_call("urbd.mirror.Status", params_about(spec),
				  &status, error);
	if (!err) {
		mirror_word_status(status);
		if (!print_json(args, status))
			mirror_print_status(status);
	}
	json_object_put(status);
	free(spec);
	return err;
}

static int serve(const struct args *args, struct error *error)
{
	if (isatty(STDIN_FILENO) || isatty(STDOUT_FILENO))
		return fail(
			error, -EINVAL,
			"this is what a peer's command runs, and not on a terminal: leave out ssh's -t");
	signal(SIGPIPE, SIG_IGN);
	return mirror_serve(dup(STDIN_FILENO), dup(STDOUT_FILENO),
			    local_site_new, error);
}

/* clang-format off */
#define ON_IMAGE .operands = "SPEC", .max_operands = 1
#define WAIT_FLAGS FLAG("wait", 0, NULL, "return once every peer has it"), PROGRESS_FLAG

const struct command mirror_image_commands[] = {
	{
		.name = "mirror image enable",
		.operands = "SPEC [snapshot]",
		.max_operands = 2,
		.summary = "Start mirroring an image to its pool's peers",
		.example = "urbd mirror image enable disk snapshot",
		.flags = FLAGS(IMAGE_FLAGS, WAIT_FLAGS),
		.run = enable,
	},
	{
		.name = "mirror image disable",
		ON_IMAGE,
		.summary = "Stop mirroring an image; its replicas stay",
		.example = "urbd mirror image disable disk",
		.flags = FLAGS(IMAGE_FLAGS, FLAG("force", 0, NULL, "make a replica an ordinary image")),
		.run = disable,
	},
	{
		.name = "mirror image snapshot",
		ON_IMAGE,
		.summary = "Take a snapshot for the peers, freezing mounted filesystems",
		.example = "urbd mirror image snapshot disk",
		.flags = FLAGS(IMAGE_FLAGS, QUIESCE_FLAGS, WAIT_FLAGS),
		.run = snapshot,
	},
	{
		.name = "mirror image sync",
		ON_IMAGE,
		.summary = "Send or fetch an image's last mirror snapshot now, and wait",
		.example = "urbd mirror image sync disk",
		.flags = FLAGS(IMAGE_FLAGS, PROGRESS_FLAG),
		.run = sync_now,
	},
	{
		.name = "mirror image status",
		ON_IMAGE,
		.summary = "Show how an image's mirroring is doing",
		.example = "urbd mirror image status disk",
		.flags = FLAGS(IMAGE_FLAGS, FORMAT_FLAGS),
		.run = show_status,
	},
	{
		.name = "mirror image demote",
		ON_IMAGE,
		.summary = "Make a primary read-only, so that another site can take over",
		.example = "urbd mirror image demote disk",
		.flags = FLAGS(IMAGE_FLAGS, WAIT_FLAGS),
		.run = demote,
	},
	{
		.name = "mirror image promote",
		ON_IMAGE,
		.summary = "Make a replica the primary",
		.example = "urbd mirror image promote disk",
		.flags = FLAGS(IMAGE_FLAGS, FORCE_PROMOTION_FLAG),
		.run = promote,
	},
	{
		.name = "mirror image resync",
		ON_IMAGE,
		.summary = "Give up what a replica holds for what the primary does",
		.example = "urbd mirror image resync disk",
		.flags = FLAGS(IMAGE_FLAGS),
		.run = resync,
	},
	{
		.name = "mirror serve",
		.summary = "Answer another site on the standard input and output",
		.example = "urbd mirror serve",
		.run = serve,
	},
	{ 0 },
};
/* clang-format on */
