// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/image.h"
#include "cli/names.h"
#include "cli/output.h"
#include "control/client.h"

static const struct column columns[] = {
	{ .title = "ID", .key = "id" },
	{ .title = "TASK", .key = "message" },
	{ .title = "STATE", .key = "state" },
	{ 0 },
};

static void add_row(json_object *rows, json_object *task)
{
	const char *failure = json_get_string(task, "retry_message");
	const double share = json_object_get_double(json_get(task, "progress"));
	char *state = json_get_bool(task, "in_progress") ?
			      format_text("%.0f%% complete", 100 * share) :
			      format_text("waiting%s%s", failure ? ": " : "",
					  failure ?: "");

	json_set_string(task, "state", state);
	json_object_array_add(rows, json_object_get(task));
	free(state);
}

/* Takes over @value: one task, or a list. */
static void print_tasks(const struct args *args, json_object *value)
{
	json_object *rows = json_object_new_array(), *task;

	if (!print_json(args, value)) {
		if (json_object_is_type(value, json_type_object))
			add_row(rows, value);
		else
			json_for_each(task, value)
				add_row(rows, task);
		print_table(columns, rows);
	}
	json_object_put(rows);
	json_object_put(value);
}

static int call_and_print(const struct args *args, const char *method,
			  json_object *params, struct error *error)
{
	json_object *task;
	const int err = client_call(method, params, &task, error);

	if (!err)
		print_tasks(args, task);
	return err;
}

static int add(const struct args *args, struct error *error)
{
	const char *action = args->command->name + strlen("task add ");
	const char *step = strchr(action, ' ');
	char *name = step ? format_text("migrate%s", step) : xstrdup(action);
	json_object *params;
	int err = spec_params(args, &params, error);

	if (!err) {
		json_set_string(params, "action", name);
		err = call_and_print(args, "urbd.task.Add", params, error);
	}
	free(name);
	return err;
}

static int add_trash_remove(const struct args *args, struct error *error)
{
	json_object *params;
	const int err = trashed_params(args, &params, error);

	if (err)
		return err;
	json_set_string(params, "action", "trash remove");
	return call_and_print(args, "urbd.task.Add", params, error);
}

static json_object *id_params(const struct args *args)
{
	json_object *params = json_object_new_object();

	json_set_string(params, "id", args->operands[0]);
	return params;
}

static int list_all(json_object *tasks, struct error *error)
{
	bool more = true;
	u64 after = 0;

	while (more) {
		json_object *params = json_object_new_object(), *page, *task;
		int err;

		json_set_u64(params, "after", after);
		err = client_call("urbd.task.List", params, &page, error);
		if (err)
			return err;
		json_for_each(task, json_get(page, "tasks")) {
			after = json_get_u64(task, "sequence");
			json_object_array_add(tasks, json_object_get(task));
		}
		more = json_get_bool(page, "more");
		json_object_put(page);
	}
	return 0;
}

static int list(const struct args *args, struct error *error)
{
	json_object *tasks;
	int err;

	if (args->operands[0])
		return call_and_print(args, "urbd.task.Get", id_params(args),
				      error);
	tasks = json_object_new_array();
	err = list_all(tasks, error);
	if (err)
		json_object_put(tasks);
	else
		print_tasks(args, tasks);
	return err;
}

static int cancel(const struct args *args, struct error *error)
{
	if (!args->operands[0])
		return fail(
			error, -EINVAL,
			"task id was not specified: 'urbd task list' shows them");
	return client_call("urbd.task.Cancel", id_params(args), NULL, error);
}

/* As in Ceph, JSON is the default. */
/* clang-format off */
#define TASK_FORMAT_FLAGS                                           \
	FLAG("format", 0, "FORMAT", "json (the default), xml or plain"), \
	FLAG("pretty-format", 0, NULL, "indent the JSON or XML")

#define ADD_COMMAND(what, summary_) {                          \
		.name = "task add " what,                      \
		.operands = "SPEC",                            \
		.max_operands = 1,                             \
		.summary = summary_ " in the background",      \
		.example = "urbd task add " what " vm1",       \
		.flags = FLAGS(IMAGE_FLAGS, TASK_FORMAT_FLAGS), \
		.format = "json",                              \
		.run = add,                                    \
	}
/* clang-format on */

const struct command task_commands[] = {
	ADD_COMMAND("flatten", "Flatten a clone"),
	ADD_COMMAND("remove", "Remove an image"),
	ADD_COMMAND("migration execute", "Execute a migration"),
	ADD_COMMAND("migration commit", "Commit a migration"),
	ADD_COMMAND("migration abort", "Abort a migration"),
	{
		.name = "task add trash remove",
		.operands = "[POOL/]ID",
		.max_operands = 1,
		.summary = "Remove an image from the trash in the background",
		.example = "urbd task add trash remove rbd/3f9c2a61d07e4b58",
		.flags = FLAGS(POOL_FLAGS, IMAGE_ID_FLAG, TASK_FORMAT_FLAGS),
		.format = "json",
		.run = add_trash_remove,
	},
	{
		.name = "task list",
		.aliases = { "task ls" },
		.operands = "[ID]",
		.max_operands = 1,
		.summary = "Show the tasks that have not ended",
		.example = "urbd task list --format plain",
		.flags = FLAGS(TASK_FORMAT_FLAGS),
		.format = "json",
		.run = list,
	},
	{
		.name = "task cancel",
		.operands = "ID",
		.max_operands = 1,
		.summary = "Stop a task",
		.example =
			"urbd task cancel 6f1c0a52-93be-4d17-8a40-5be2c7d9e013",
		.run = cancel,
	},
	{ 0 },
};
