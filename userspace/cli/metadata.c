// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/image.h"
#include "cli/metadata.h"
#include "cli/operands.h"
#include "cli/output.h"
#include "image/config.h"

#define KEY_SHOWN 200
/* About what a key takes in memory beside its bytes. */
#define PAIR_OVERHEAD 64

static json_object *params_for(const char *spec, const char *key,
			       const char *value)
{
	json_object *params = params_about(spec);

	json_set_string(params, "key", key);
	json_set_string(params, "value", value);
	return params;
}

/* Gives 1 if there is more after *@after. */
static int fetch_page(const char *spec, json_object *pairs, char **after,
		      struct error *error)
{
	json_object *params = params_for(spec, NULL, NULL), *page;
	bool more;
	int err;

	json_set_string(params, "after", *after);
	err = client_call("urbd.metadata.List", params, &page, error);
	if (err)
		return err;
	json_object_object_foreach(json_get(page, "metadata"), key, value) {
		json_set(pairs, key, json_object_get(value));
		free(*after);
		*after = xstrdup(key);
	}
	more = json_get_bool(page, "more");
	json_object_put(page);
	return more;
}

int metadata_fetch(const char *spec, json_object **pairs, struct error *error)
{
	json_object *all = json_object_new_object();
	char *after = NULL;
	int result;

	do
		result = fetch_page(spec, all, &after, error);
	while (result > 0);
	free(after);
	if (result)
		json_object_put(all);
	else
		*pairs = all;
	return result;
}

int metadata_put(const char *spec, const char *key, const char *value,
		 struct error *error)
{
	return client_call("urbd.metadata.Set", params_for(spec, key, value),
			   NULL, error);
}

static void warn(const char *key, const char *outcome, const char *why)
{
	char *line = format_text("the metadata '%.*s' is %s: %s", KEY_SHOWN,
				 key, outcome, why);
	char *shown = escape_text(line);

	report(REPORT_WARNING, "%s", shown);
	free(shown);
	free(line);
}

static char *text_of(struct slice bytes)
{
	return format_text("%.*s", (int)bytes.len, (const char *)bytes.data);
}

static int carry_text(struct draft *draft, const char *key, const char *value)
{
	struct error why;
	const int err = metadata_put(draft->spec, key, value, &why);

	if (err == -E2BIG || err == -EFBIG || err == -ENAMETOOLONG ||
	    err == -EINVAL)
		warn(key, "left out", why.text);
	else if (err)
		return fail(draft->error, err, "%s", why.text);
	else if (metadata_check_option(key, value, &why))
		warn(key, "kept, but has no effect", why.text);
	return 0;
}

void metadata_gather(json_object *pairs, u64 *bytes, struct slice key,
		     struct slice value)
{
	char *name = text_of(key), *text = text_of(value);

	*bytes += PAIR_OVERHEAD + key.len + value.len;
	if (strlen(name) != key.len || strlen(text) != value.len)
		warn(name, "left out", "it holds a zero byte");
	else if (*bytes <= NOTES_MAX_BYTES)
		json_set_string(pairs, name, text);
	free(text);
	free(name);
}

int metadata_carry(struct draft *draft, json_object *pairs)
{
	int err = 0;

	json_object_object_foreach(pairs, key, value)
		err = err   ?:
			      carry_text(draft, key,
					 json_object_get_string(value));
	return err;
}

static void print_pairs(json_object *pairs)
{
	static const struct column columns[] = {
		{ .title = "Key", .key = "key" },
		{ .title = "Value", .key = "value" },
		{ 0 },
	};
	const int count = json_object_object_length(pairs);
	json_object *rows = json_object_new_array();

	json_object_object_foreach(pairs, key, value) {
		json_object *row = json_object_new_object();

		json_set_string(row, "key", key);
		json_set(row, "value", json_object_get(value));
		json_object_array_add(rows, row);
	}
	printf("There %s %d metadat%s on this image%s\n",
	       count == 1 ? "is" : "are", count, count == 1 ? "um" : "a",
	       count ? ":\n" : ".");
	print_table(columns, rows);
	json_object_put(rows);
}

static int list(const struct args *args, struct error *error)
{
	struct operands operands = { args, error, 0 };
	json_object *pairs = NULL;
	char *spec = NULL;
	int err = take_image(&operands, &spec);

	err = err ?: take_no_more(&operands);
	err = err ?: metadata_fetch(spec, &pairs, error);
	if (!err && !print_json(args, pairs))
		print_pairs(pairs);
	json_object_put(pairs);
	free(spec);
	return err;
}

static int print_value(const char *spec, const char *key, struct error *error)
{
	json_object *result;
	const int err =
		client_call("urbd.metadata.Get", params_for(spec, key, NULL),
			    &result, error);

	if (err)
		return err;
	print_text(json_get_string(result, "value"));
	json_object_put(result);
	return 0;
}

static int get(const struct args *args, struct error *error)
{
	struct operands operands = { args, error, 0 };
	const char *key = NULL;
	char *spec = NULL;
	int err = take_image(&operands, &spec);

	err = err ?: take_path(&operands, NULL, "metadata key", &key);
	err = err ?: take_no_more(&operands);
	err = err ?: print_value(spec, key, error);
	free(spec);
	return err;
}

static int change(const struct args *args, bool sets, struct error *error)
{
	struct operands operands = { args, error, 0 };
	const char *key = NULL, *value = NULL;
	char *spec = NULL;
	int err = take_image(&operands, &spec);

	err = err ?: take_path(&operands, NULL, "metadata key", &key);
	if (!err && sets)
		err = take_path(&operands, NULL, "metadata value", &value);
	err = err ?: take_no_more(&operands);
	err = err ?: metadata_put(spec, key, value, error);
	free(spec);
	return err;
}

static int set(const struct args *args, struct error *error)
{
	return change(args, true, error);
}

static int remove_key(const struct args *args, struct error *error)
{
	return change(args, false, error);
}

const struct command metadata_commands[] = {
	{
		.name = "image-meta list",
		.aliases = { "image-meta ls" },
		.operands = "SPEC",
		.max_operands = 1,
		.summary = "List an image's metadata",
		.example = "urbd image-meta ls disk",
		.flags = FLAGS(IMAGE_FLAGS, FORMAT_FLAGS),
		.run = list,
	},
	{
		.name = "image-meta get",
		.operands = "SPEC KEY",
		.max_operands = 2,
		.summary = "Print the value of a key",
		.example = "urbd image-meta get disk owner",
		.flags = FLAGS(IMAGE_FLAGS),
		.run = get,
	},
	{
		.name = "image-meta set",
		.operands = "SPEC KEY VALUE",
		.max_operands = 3,
		.summary = "Keep a text with an image, under a key",
		.example = "urbd image-meta set disk owner alice",
		.flags = FLAGS(IMAGE_FLAGS),
		.run = set,
	},
	{
		.name = "image-meta remove",
		.aliases = { "image-meta rm" },
		.operands = "SPEC KEY",
		.max_operands = 2,
		.summary = "Remove a key and its value",
		.example = "urbd image-meta rm disk owner",
		.flags = FLAGS(IMAGE_FLAGS),
		.run = remove_key,
	},
	{ 0 },
};
