// SPDX-License-Identifier: GPL-2.0
/* The commands for the trash. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/text.h"
#include "cli/date.h"
#include "cli/image.h"
#include "cli/names.h"
#include "cli/output.h"
#include "control/client.h"

static int move(const struct args *args, struct error *error)
{
	json_object *params;
	u64 expires = 0;
	int err = args_date(args, "expires-at", &expires, error);

	err = err ?: spec_params(args, &params, error);
	if (err)
		return err;
	if (args_value(args, "expires-at"))
		json_set_u64(params, "expires", expires);
	return client_call("urbd.trash.Move", params, NULL, error);
}

static int restore(const struct args *args, struct error *error)
{
	json_object *params;
	const int err = trashed_params(args, &params, error);

	if (err)
		return err;
	json_set_string(params, "name", args_value(args, "image"));
	return client_call("urbd.trash.Restore", params, NULL, error);
}

static int remove_image(const struct args *args, struct error *error)
{
	struct progress progress = new_progress(args, "Removing image");
	json_object *params;
	const int err = trashed_params(args, &params, error);

	if (err)
		return err;
	if (args_value(args, "force"))
		json_set_u64(params, "expired_by", INT64_MAX);
	return progress_end(&progress, client_call("urbd.trash.Remove", params,
						   NULL, error));
}

static int fetch(const struct args *args, json_object **entries,
		 struct error *error)
{
	json_object *params;
	const int err = place_params(args, args->operands[0], &params, error);

	if (err)
		return err;
	json_set_bool(params, "trash", true);
	return client_list("urbd.image.List", params, "id", entries, error);
}

static void set_status(json_object *row, u64 expires)
{
	char *status;

	json_set_time(row, "status", expires);
	status = format_text("%s %s",
			     expires > (u64)time(NULL) ? "protected until" :
							 "expired at",
			     json_get_string(row, "status"));
	json_set_string(row, "status", status);
	free(status);
}

static void add_details(json_object *row, json_object *entry, bool json)
{
	json_object *parent = json_get(entry, "parent");
	char *spec = parent && !json ? entry_spec(parent) : NULL;

	json_set_string(row, "source",
			json_get_bool(entry, "awaits_clones") ? "USER_PARENT" :
								"USER");
	json_set_time(row, "deleted_at", json_get_u64(entry, "trashed"));
	set_status(row, json_get_u64(entry, "expires"));
	json_set_string(row, "parent", spec);
	if (parent && json)
		json_set(row, "parent", json_object_get(parent));
	free(spec);
}

static void print_rows(const struct args *args, json_object *rows)
{
	static const struct column columns[] = {
		{ .title = "ID", .key = "id" },
		{ .title = "NAME", .key = "name" },
		{ .title = "SOURCE", .key = "source" },
		{ .title = "DELETED_AT", .key = "deleted_at" },
		{ .title = "STATUS", .key = "status" },
		{ .title = "PARENT", .key = "parent" },
		{ 0 },
	};
	json_object *row;

	if (print_json(args, rows))
		return;
	if (args_value(args, "long")) {
		print_table(columns, rows);
		return;
	}
	json_for_each(row, rows)
		printf("%s %s\n", json_get_string(row, "id"),
		       json_get_string(row, "name"));
}

static int list(const struct args *args, struct error *error)
{
	json_object *entries, *entry, *rows;
	const int err = fetch(args, &entries, error);

	if (err)
		return err;
	rows = json_object_new_array();
	json_object_array_sort(entries, entry_compare);
	json_for_each(entry, entries) {
		json_object *row = json_append(rows);

		json_set_string(row, "id", json_get_string(entry, "id"));
		json_set_string(row, "name", json_get_string(entry, "image"));
		if (args_value(args, "long"))
			add_details(row, entry, wants_json(args));
	}
	print_rows(args, rows);
	json_object_put(rows);
	json_object_put(entries);
	return 0;
}

struct purge {
	struct progress progress;
	u64 expired_by;
	double threshold; /* or below 0 */
	bool enough;
	size_t count, removed;
	struct error refusal; /* the last, if an image has to stay */
};

static int read_threshold(const struct args *args, double *threshold,
			  struct error *error)
{
	const char *text = args_value(args, "threshold");
	char *end;

	if (!text)
		return 0;
	*threshold = strtod(text, &end);
	if (end != text && !*end && *threshold >= 0 && *threshold <= 1)
		return 0;
	return fail(
		error, end != text && !*end ? -EINVAL : -EUSAGE,
		"--threshold takes the share of the store that may stay used, from 0.0 to 1.0");
}

/* Space that is on its way back is waited for, or too many images would go. */
static int check_enough(struct purge *purge, struct error *error)
{
	u64 used = UINT64_MAX, before;
	json_object *space;
	bool unsure;

	do {
		const int err =
			client_call("urbd.store.Space", NULL, &space, error);

		if (err)
			return err;
		before = used;
		used = json_get_u64(space, "used_bytes");
		purge->enough =
			(double)used <=
			purge->threshold *
				(double)json_get_u64(space, "total_bytes");
		unsure = !purge->enough && json_get_bool(space, "reclaiming");
		json_object_put(space);
	} while (unsure && used < before);
	if (!unsure)
		return 0;
	return fail(
		error, -EAGAIN,
		"the space of something removed has yet to come back: try again when 'urbd df' no longer says so");
}

/* Marks the entry "gone", unless it has to stay. */
static int purge_one(struct purge *purge, json_object *entry,
		     struct error *error)
{
	char *spec = entry_id_spec(entry);
	json_object *params = params_about(spec);
	int err;

	json_set_u64(params, "expired_by", purge->expired_by);
	free(spec);
	err = client_call("urbd.trash.Remove", params, NULL, error);
	if (err == -EBUSY || err == -ENOTEMPTY || err == -EMLINK) {
		fail(&purge->refusal, 0, "'%s': %s",
		     json_get_string(entry, "image"), error->text);
		return 0;
	}
	json_set_bool(entry, "gone", true);
	progress_set(&purge->progress, 100 * ++purge->removed / purge->count);
	/* It may have been restored meanwhile, and even put back for longer. */
	return err == -ENOENT || err == -EPERM ? 0 : err;
}

static int purge_pass(struct purge *purge, json_object *entries,
		      struct error *error)
{
	json_object *entry;
	int err = 0;

	*purge->refusal.text = '\0';
	json_for_each(entry, entries) {
		if (json_get_bool(entry, "gone") ||
		    json_get_u64(entry, "expires") > purge->expired_by)
			continue;
		if (purge->threshold >= 0)
			err = check_enough(purge, error);
		if (!err && !purge->enough)
			err = purge_one(purge, entry, error);
		if (err || purge->enough)
			break;
	}
	return err;
}

static int by_expiry(const void *one, const void *other)
{
	const u64 a = json_get_u64(*(json_object *const *)one, "expires");
	const u64 b = json_get_u64(*(json_object *const *)other, "expires");

	return (a > b) - (a < b) ?: entry_compare(one, other);
}

/* A parent can go only after its clones, so it takes passes. */
static int purge_all(struct purge *purge, json_object *entries,
		     struct error *error)
{
	size_t before;
	int err;

	json_object_array_sort(entries, by_expiry);
	purge->count = json_object_array_length(entries);
	do {
		before = purge->removed;
		err = purge_pass(purge, entries, error);
	} while (!err && !purge->enough && purge->removed > before);
	if (err || purge->enough || !*purge->refusal.text)
		return err;
	return fail(error, -ENOTEMPTY,
		    "some expired images could not be removed, such as %s",
		    purge->refusal.text);
}

static int purge_trash(const struct args *args, struct error *error)
{
	struct purge purge = {
		.progress = new_progress(args, "Removing images"),
		.expired_by = time(NULL),
		.threshold = -1,
	};
	json_object *entries;
	int err = args_date(args, "expired-before", &purge.expired_by, error);

	err = err ?: read_threshold(args, &purge.threshold, error);
	err = err ?: fetch(args, &entries, error);
	if (err)
		return err;
	err = purge_all(&purge, entries, error);
	json_object_put(entries);
	return progress_end(&purge.progress, err);
}

#define ON_ID .operands = "ID", .max_operands = 1
#define ON_PLACE .operands = "[POOL]", .max_operands = 1

const struct command trash_commands[] = {
	{
		.name = "trash move",
		.aliases = { "trash mv" },
		.operands = "SPEC",
		.max_operands = 1,
		.summary = "Move an image to the trash",
		.example = "urbd trash mv disk --expires-at '2 weeks'",
		.flags = FLAGS(IMAGE_FLAGS,
			       FLAG("expires-at", 0, "DATE",
				    "keep it from being deleted until then")),
		.run = move,
	},
	{
		.name = "trash list",
		.aliases = { "trash ls" },
		ON_PLACE,
		.summary = "List the images in the trash",
		.example = "urbd trash ls -l",
		.flags =
			FLAGS(POOL_FLAGS, FORMAT_FLAGS,
			      FLAG("long", 'l', NULL, "show dates and parents"),
			      FLAG("all", 'a', NULL, NULL)),
		.run = list,
	},
	{
		.name = "trash restore",
		ON_ID,
		.summary = "Bring an image back from the trash",
		.example = "urbd trash restore 5f3a2b8c1d4e6f70",
		.flags = FLAGS(POOL_FLAGS, IMAGE_ID_FLAG,
			       FLAG("image", 0, "NAME", "another name for it")),
		.run = restore,
	},
	{
		.name = "trash remove",
		.aliases = { "trash rm" },
		ON_ID,
		.summary = "Delete an image that is in the trash",
		.example = "urbd trash rm 5f3a2b8c1d4e6f70",
		.flags = FLAGS(
			POOL_FLAGS, IMAGE_ID_FLAG, PROGRESS_FLAG,
			FLAG("force", 0, NULL, "even if it has not expired")),
		.run = remove_image,
	},
	{
		.name = "trash purge",
		ON_PLACE,
		.summary = "Delete the expired images in the trash",
		.example = "urbd trash purge",
		.flags = FLAGS(
			POOL_FLAGS, PROGRESS_FLAG,
			FLAG("expired-before", 0, "DATE",
			     "those that expire by then, in place of now"),
			FLAG("threshold", 0, "SHARE",
			     "stop once no more of the store is used, such as 0.8")),
		.run = purge_trash,
	},
	{ 0 },
};
