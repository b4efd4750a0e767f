// SPDX-License-Identifier: GPL-2.0
/* Pools and namespaces. */
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "cli/names.h"
#include "cli/output.h"
#include "control/client.h"
#include "image/spec.h"

static const char *pool_name(const struct args *args)
{
	return args->operands[0] ?: args_value(args, "pool");
}

static json_object *pool_params(const struct args *args)
{
	json_object *params = json_object_new_object();

	json_set_string(params, "pool", pool_name(args) ?: default_pool);
	return params;
}

static int init(const struct args *args, struct error *error)
{
	return client_call("urbd.pool.Init", pool_params(args), NULL, error);
}

static int list(const struct args *args, struct error *error)
{
	return list_names(args, "urbd.pool.List", NULL, error);
}

static int remove_pool(const struct args *args, struct error *error)
{
	if (!pool_name(args))
		return fail(error, -EINVAL, "pool name was not specified");
	if (args->operands[0] && args_value(args, "pool"))
		return fail(error, -EINVAL,
			    "the pool is named twice, as '%s' and with --pool",
			    args->operands[0]);
	return name_check(pool_name(args), "pool", error) ?:
		       client_call("urbd.pool.Remove", pool_params(args), NULL,
				   error);
}

static struct size_text figure(json_object *tally, const char *key)
{
	struct size_text text;

	if (!strcmp(key, "provisioned_bytes"))
		return size_text(json_get_u64(tally, key));
	snprintf(text.text, sizeof(text.text), "%llu",
		 json_get_u64(tally, key));
	return text;
}

static void print_figure(json_object *stats, const char *title, const char *key)
{
	json_object *trash = json_get(stats, "trash");

	printf("%s: %s", title, figure(json_get(stats, "images"), key).text);
	if (json_get_u64(trash, "count"))
		printf(" (%s in trash)", figure(trash, key).text);
	putchar('\n');
}

static int stats(const struct args *args, struct error *error)
{
	json_object *params, *result;
	int err = place_params(args, args->operands[0], &params, error);

	err = err ?: client_call("urbd.pool.Stats", params, &result, error);
	if (err)
		return err;
	if (!print_json(args, result)) {
		print_figure(result, "Total Images", "count");
		print_figure(result, "Total Snapshots", "snap_count");
		print_figure(result, "Provisioned Size", "provisioned_bytes");
	}
	json_object_put(result);
	return 0;
}

static int change_namespace(const struct args *args, const char *method,
			    struct error *error)
{
	json_object *params;
	const int err = place_params(args, args->operands[0], &params, error);
	const char *slash;

	if (err)
		return err;
	slash = strchr(json_get_string(params, "pool"), '/');
	if (slash && slash[1])
		return client_call(method, params, NULL, error);
	json_object_put(params);
	return fail(error, -EINVAL,
		    "namespace name was not specified: write POOL/NAMESPACE");
}

static int create_namespace(const struct args *args, struct error *error)
{
	return change_namespace(args, "urbd.namespace.Create", error);
}

static int remove_namespace(const struct args *args, struct error *error)
{
	return change_namespace(args, "urbd.pool.Remove", error);
}

static int list_namespaces(const struct args *args, struct error *error)
{
	static const struct column columns[] = {
		{ .title = "NAME", .key = "name" },
		{ 0 },
	};
	json_object *result, *rows, *name;
	const int err = client_call("urbd.namespace.List", pool_params(args),
				    &result, error);

	if (err)
		return err;
	rows = json_object_new_array();
	json_for_each(name, json_get(result, "names"))
		json_set(json_append(rows), "name", json_object_get(name));
	if (!print_json(args, rows))
		print_table(columns, rows);
	json_object_put(rows);
	json_object_put(result);
	return 0;
}

#define POOL_FLAG FLAG("pool", 'p', "NAME", "pool name")

const struct command pool_commands[] = {
	{
		.name = "pool init",
		.operands = "POOL",
		.max_operands = 1,
		.summary = "Make a pool, unless it exists",
		.example = "urbd pool init vms",
		.flags = FLAGS(POOL_FLAG, FLAG("force", 0, NULL, NULL)),
		.run = init,
	},
	{
		.name = "pool list",
		.aliases = { "pool ls" },
		.summary = "List pools",
		.example = "urbd pool ls",
		.flags = FLAGS(FORMAT_FLAGS),
		.run = list,
	},
	{
		.name = "pool stats",
		.operands = "[POOL]",
		.max_operands = 1,
		.summary =
			"Count the images, snapshots and bytes of a pool or namespace",
		.example = "urbd pool stats",
		.flags = FLAGS(POOL_FLAGS, FORMAT_FLAGS),
		.run = stats,
	},
	{
		.name = "pool remove",
		.aliases = { "pool rm" },
		.operands = "POOL",
		.max_operands = 1,
		.summary = "Delete an empty pool",
		.example = "urbd pool rm vms",
		.flags = FLAGS(POOL_FLAG),
		.run = remove_pool,
	},
	{
		.name = "namespace create",
		.operands = "POOL/NAMESPACE",
		.max_operands = 1,
		.summary = "Make a namespace",
		.example = "urbd namespace create rbd/tenant1",
		.flags = FLAGS(POOL_FLAGS),
		.run = create_namespace,
	},
	{
		.name = "namespace list",
		.aliases = { "namespace ls" },
		.operands = "[POOL]",
		.max_operands = 1,
		.summary = "List a pool's namespaces",
		.example = "urbd namespace ls",
		.flags = FLAGS(POOL_FLAG, FORMAT_FLAGS),
		.run = list_namespaces,
	},
	{
		.name = "namespace remove",
		.aliases = { "namespace rm" },
		.operands = "POOL/NAMESPACE",
		.max_operands = 1,
		.summary = "Delete an empty namespace",
		.example = "urbd namespace rm rbd/tenant1",
		.flags = FLAGS(POOL_FLAGS),
		.run = remove_namespace,
	},
	{ 0 },
};
