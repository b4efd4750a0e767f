// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/operands.h"
#include "cli/output.h"
#include "control/client.h"

#define LOCKER_PREFIX "client."

static int take_locked(struct operands *operands, json_object *params)
{
	char *spec = NULL;
	const int err = take_image(operands, &spec);

	json_set_string(params, "spec", spec);
	free(spec);
	return err;
}

static int take_lock(struct operands *operands, json_object *params)
{
	const char *id = NULL;
	const int err = take_locked(operands, params) ?:
				take_path(operands, NULL, "lock id", &id);

	json_set_string(params, "id", id);
	return err;
}

static int take_locker(struct operands *operands, json_object *params)
{
	const char *text;
	u64 number;
	const int err = take_path(operands, NULL, "locker", &text);

	if (err)
		return err;
	if (!has_prefix(text, LOCKER_PREFIX) ||
	    parse_number(text + strlen(LOCKER_PREFIX), &number,
			 operands->error))
		return fail(
			operands->error, -EINVAL,
			"'%s' is no locker: 'urbd lock ls' shows them, as client.N",
			text);
	json_set_u64(params, "locker", number);
	return 0;
}

static int add(const struct args *args, struct error *error)
{
	struct operands operands = { args, error, 0 };
	json_object *params = json_object_new_object();
	int err = take_lock(&operands, params) ?: take_no_more(&operands);

	json_set_u64(params, "pid", getpid());
	json_set_string(params, "tag", args_value(args, "shared"));
	err = err   ?:
		      client_call("urbd.lock.Add", json_object_get(params),
				  NULL, error);
	json_object_put(params);
	return err;
}

static int remove_lock(const struct args *args, struct error *error)
{
	struct operands operands = { args, error, 0 };
	json_object *params = json_object_new_object();
	int err =
		take_lock(&operands, params) ?: take_locker(&operands, params);

	err = err ?: take_no_more(&operands);
	err = err   ?:
		      client_call("urbd.lock.Remove", json_object_get(params),
				  NULL, error);
	json_object_put(params);
	return err;
}

static void print_locks(json_object *locks, const char *tag)
{
	static const struct column columns[] = {
		{ .title = "Locker", .key = "locker" },
		{ .title = "ID", .key = "id" },
		{ .title = "Address", .key = "address" },
		{ 0 },
	};
	const size_t count = json_object_array_length(locks);

	if (!count)
		return;
	printf("There %s %zu %s lock%s on this image.\n",
	       count == 1 ? "is" : "are", count, tag ? "shared" : "exclusive",
	       count == 1 ? "" : "s");
	if (tag)
		printf("Lock tag: %s\n", tag);
	print_table(columns, locks);
}

static int list(const struct args *args, struct error *error)
{
	struct operands operands = { args, error, 0 };
	json_object *params = json_object_new_object(), *result = NULL;
	int err = take_locked(&operands, params) ?: take_no_more(&operands);

	err = err   ?:
		      client_call("urbd.lock.List", json_object_get(params),
				  &result, error);
	if (!err && !print_json(args, json_get(result, "locks")))
		print_locks(json_get(result, "locks"),
			    json_get_string(result, "tag"));
	json_object_put(result);
	json_object_put(params);
	return err;
}

const struct command lock_commands[] = {
	{
		.name = "lock add",
		.operands = "SPEC ID",
		.max_operands = 2,
		.summary = "Take an advisory lock on an image",
		.example = "urbd lock add disk backup",
		.flags = FLAGS(IMAGE_FLAGS,
			       FLAG("shared", 0, "TAG",
				    "share it with the locks of this tag")),
		.run = add,
	},
	{
		.name = "lock list",
		.aliases = { "lock ls" },
		.operands = "SPEC",
		.max_operands = 1,
		.summary = "List an image's locks",
		.example = "urbd lock ls disk",
		.flags = FLAGS(IMAGE_FLAGS, FORMAT_FLAGS),
		.run = list,
	},
	{
		.name = "lock remove",
		.aliases = { "lock rm" },
		.operands = "SPEC ID LOCKER",
		.max_operands = 3,
		.summary = "Release an advisory lock",
		.example = "urbd lock rm disk backup client.4467",
		.flags = FLAGS(IMAGE_FLAGS),
		.run = remove_lock,
	},
	{ 0 },
};
