// SPDX-License-Identifier: GPL-2.0
/* urbd config global, pool and image. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/metadata.h"
#include "cli/operands.h"
#include "cli/output.h"
#include "image/config.h"
#include "image/spec.h"

/* What a command line is about. */
struct subject {
	const struct args *args;
	struct error *error;
	enum config_level level;
	char *place; /* a section, a pool or an image */
	const char *name; /* an option's, as the table has it */
	const char *value;
};

static const char *const place_params[] = {
	[LEVEL_GLOBAL] = "section",
	[LEVEL_POOL] = "pool",
	[LEVEL_IMAGE] = "spec",
};

static enum config_level level_of(const struct command *command)
{
	if (strstr(command->name, "global"))
		return LEVEL_GLOBAL;
	return strstr(command->name, "pool") ? LEVEL_POOL : LEVEL_IMAGE;
}

static int take_place(struct subject *subject, struct operands *operands)
{
	const bool global = subject->level == LEVEL_GLOBAL;
	const char *text;
	int err;

	if (subject->level == LEVEL_IMAGE)
		return take_image(operands, &subject->place);
	err = take_path(operands, NULL, global ? "config entity" : "pool name",
			&text);
	if (!err)
		subject->place = xstrdup(text);
	return err;
}

static int take_option(struct subject *subject, struct operands *operands)
{
	const int err = take_path(operands, NULL, "config key", &subject->name);
	const int id = err ?: option_find(subject->name, subject->error);

	if (id >= 0)
		subject->name = option_rules[id].name;
	return MIN(id, 0);
}

/* Reads as many operands as the command takes. */
static int with_subject(const struct args *args, struct error *error,
			int (*act)(const struct subject *subject))
{
	const u32 count = args->command->max_operands;
	struct subject subject = { args, error,
				   .level = level_of(args->command) };
	struct operands operands = { args, error, 0 };
	int err = take_place(&subject, &operands);

	if (!err && count > 1)
		err = take_option(&subject, &operands);
	if (!err && count > 2)
		err = take_path(&operands, NULL, "config value",
				&subject.value);
	err = err ?: take_no_more(&operands);
	err = err ?: act(&subject);
	free(subject.place);
	return err;
}

static json_object *params_for(const struct subject *subject)
{
	json_object *params = json_object_new_object();

	json_set_string(params, place_params[subject->level], subject->place);
	return params;
}

static int fetch(const struct subject *subject, json_object **options)
{
	return client_call("urbd.config.List", params_for(subject), options,
			   subject->error);
}

static int print_own(const struct subject *subject)
{
	static const char *const sources[] = {
		[LEVEL_POOL] = "pool", [LEVEL_IMAGE] = "image"
	};
	json_object *options, *option;
	int err = fetch(subject, &options);

	if (err)
		return err;
	option = json_get(options, subject->name);
	if (!strcmp(json_get_string(option, "source") ?: "",
		    sources[subject->level] ?: subject->place))
		print_text(json_get_string(option, "value"));
	else
		err = fail(subject->error, -ENOENT, "%s is not set",
			   subject->name);
	json_object_put(options);
	return err;
}

static int put_on_image(const struct subject *subject)
{
	char *key = format_text(CONFIG_PREFIX "%s", subject->name);
	const int err = metadata_put(subject->place, key, subject->value,
				     subject->error);

	free(key);
	return err;
}

static int put(const struct subject *subject)
{
	json_object *params;
	int err;

	if (subject->level == LEVEL_IMAGE)
		return put_on_image(subject);
	params = params_for(subject);
	json_set_string(params, "name", subject->name);
	json_set_string(params, "value", subject->value);
	err = client_call("urbd.config.Set", params, NULL, subject->error);
	/* As in rbd, a global option need not be there to be removed. */
	return err == -ENOENT && subject->level == LEVEL_GLOBAL ? 0 : err;
}

static int by_name(const void *one, const void *other)
{
	return strcmp(json_get_string(*(json_object *const *)one, "name"),
		      json_get_string(*(json_object *const *)other, "name"));
}

/*
 * Globally, only what is set is listed. rbd calls all that is farther "config".
 */
static void add_row(json_object *rows, enum config_level level,
		    const char *name, json_object *option)
{
	const char *source = json_get_string(option, "source") ?: "default";
	const bool near = !strcmp(source, "pool") || !strcmp(source, "image");
	json_object *row;

	if (level == LEVEL_GLOBAL && !strcmp(source, "default"))
		return;
	row = json_object_new_object();
	json_set_string(row, "name", name);
	json_set_string(row, "value", json_get_string(option, "value"));
	if (level == LEVEL_GLOBAL)
		json_set_string(row, "section", source);
	else
		json_set_string(row, "source", near ? source : "config");
	json_object_array_add(rows, row);
}

static int print_all(const struct subject *subject)
{
	const bool global = subject->level == LEVEL_GLOBAL;
	const struct column columns[] = {
		{ .title = "Name", .key = "name" },
		{ .title = "Value", .key = "value" },
		{ .title = global ? "Section" : "Source",
		  .key = global ? "section" : "source" },
		{ 0 },
	};
	json_object *options, *rows;
	const int err = fetch(subject, &options);

	if (err)
		return err;
	rows = json_object_new_array();
	for (const struct option_rule *rule = option_rules;
	     rule < option_rules + OPTIONS; rule++) {
		if (subject->level <= rule->nearest)
			add_row(rows, subject->level, rule->name,
				json_get(options, rule->name));
	}
	json_object_array_sort(rows, by_name);
	if (!print_json(subject->args, rows)) {
		if (subject->level == LEVEL_IMAGE)
			printf("There are %zu values:\n",
			       json_object_array_length(rows));
		print_table(columns, rows);
	}
	json_object_put(rows);
	json_object_put(options);
	return 0;
}

static int get(const struct args *args, struct error *error)
{
	return with_subject(args, error, print_own);
}

static int change(const struct args *args, struct error *error)
{
	return with_subject(args, error, put);
}

static int list(const struct args *args, struct error *error)
{
	return with_subject(args, error, print_all);
}

/* clang-format off */
#define COMMANDS(level, place, sample, whom, own_flags, list_flags) \
	{ \
		.name = "config " level " get", \
		.operands = place " KEY", \
		.max_operands = 2, \
		.summary = "Print an option that is set for " whom, \
		.example = "urbd config " level " get " sample " rbd_qos_iops_limit", \
		.flags = own_flags, \
		.run = get, \
	}, { \
		.name = "config " level " set", \
		.operands = place " KEY VALUE", \
		.max_operands = 3, \
		.summary = "Set an option for " whom, \
		.example = "urbd config " level " set " sample " rbd_qos_iops_limit 5000", \
		.flags = own_flags, \
		.run = change, \
	}, { \
		.name = "config " level " remove", \
		.aliases = { "config " level " rm" }, \
		.operands = place " KEY", \
		.max_operands = 2, \
		.summary = "Remove an option that is set for " whom, \
		.example = "urbd config " level " rm " sample " rbd_qos_iops_limit", \
		.flags = own_flags, \
		.run = change, \
	}, { \
		.name = "config " level " list", \
		.aliases = { "config " level " ls" }, \
		.operands = place, \
		.max_operands = 1, \
		.summary = "List the options in effect for " whom, \
		.example = "urbd config " level " ls " sample, \
		.flags = list_flags, \
		.run = list, \
	}

const struct command config_commands[] = {
	COMMANDS("global", "WHO", "global", "all images", NULL, FLAGS(FORMAT_FLAGS)),
	COMMANDS("pool", "POOL", DEFAULT_POOL, "a pool", NULL, FLAGS(FORMAT_FLAGS)),
	COMMANDS("image", "SPEC", "disk", "an image", FLAGS(IMAGE_FLAGS), FLAGS(IMAGE_FLAGS, FORMAT_FLAGS)),
	{ 0 },
};
/* clang-format on */
