// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/image.h"
#include "cli/names.h"
#include "cli/output.h"
#include "control/client.h"
#include "image/spec.h"

int place_params(const struct args *args, const char *operand,
		 json_object **params, struct error *error)
{
	const char *pool = operand ?: args_value(args, "pool") ?: "";
	const char *namespace = args_value(args, "namespace") ?: "";
	const bool whole = strchr(pool, '/') || !*namespace;
	char *place =
		format_text("%s%s%s%s", strcspn(pool, "/") ? "" : default_pool,
			    pool, whole ? "" : "/", whole ? "" : namespace);
	struct spec spec;
	const int err = place_parse(place, &spec, error);

	if (!err) {
		*params = json_object_new_object();
		json_set_string(*params, "pool", place);
	}
	free(place);
	return err;
}

int trashed_params(const struct args *args, json_object **params,
		   struct error *error)
{
	const char *text = args_value(args, "image-id") ?: args->operands[0];
	const struct spec_defaults defaults = {
		.pool = args_value(args, "pool"),
		.namespace = args_value(args, "namespace"),
	};
	struct spec spec;
	char *whole;
	int err;

	if (!text)
		return fail(
			error, -EINVAL,
			"image id was not specified: 'urbd trash ls' lists them");
	if (args->operands[0] && text != args->operands[0])
		return fail(
			error, -EINVAL,
			"the image is named twice, as '%s' and with --image-id",
			args->operands[0]);
	err = spec_parse(text, &defaults, &spec, error);
	err = err ?: spec_use_id(&spec, error);
	if (err)
		return err;
	whole = spec_text(&spec);
	*params = params_about(whole);
	free(whole);
	return 0;
}

static char *spec_with(json_object *entry, const char *mark, const char *key)
{
	const char *namespace = json_get_string(entry, "pool_namespace");
	const char *snap = json_get_string(entry, "snapshot");

	return format_text("%s/%s%s%s%s%s%s", json_get_string(entry, "pool"),
			   namespace, *namespace ? "/" : "", mark,
			   json_get_string(entry, key), snap ? "@" : "",
			   snap ?: "");
}

char *entry_spec(json_object *entry)
{
	return spec_with(entry, "", "image");
}

char *entry_id_spec(json_object *entry)
{
	return spec_with(entry, "/", "id");
}

int entry_compare(const void *one, const void *other)
{
	static const char *const keys[] = { "pool", "pool_namespace", "image",
					    "id" };
	int order = 0;

	for (size_t i = 0; i < ARRAY_SIZE(keys) && !order; i++)
		order = strcmp(
			json_get_string(*(json_object *const *)one, keys[i]),
			json_get_string(*(json_object *const *)other, keys[i]));
	return order;
}

int list_names(const struct args *args, const char *method, json_object *params,
	       struct error *error)
{
	json_object *result;
	const int err = client_call(method, params, &result, error);

	if (err)
		return err;
	print_names(args, json_get(result, "names"));
	json_object_put(result);
	return 0;
}
