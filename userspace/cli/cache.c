// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>

#include "base/text.h"
#include "cli/cache.h"
#include "cli/image.h"
#include "cli/output.h"
#include "control/client.h"

#define DEFAULT_SIZE GiB

void print_cache(json_object *cache)
{
	if (!cache)
		return;
	puts("Persistent cache state:");
	if (json_get(cache, "host"))
		printf("\thost: %s\n", json_get_string(cache, "host"));
	if (!json_get(cache, "state"))
		return;
	printf("\tstate: %s\n", json_get_string(cache, "state"));
	printf("\tsize: %s\n", size_text(json_get_u64(cache, "size")).text);
	printf("\tused: %s\n",
	       size_text(json_get_u64(cache, "used_bytes")).text);
	printf("\tdirty: %s in %llu requests\n",
	       size_text(json_get_u64(cache, "dirty_bytes")).text,
	       json_get_u64(cache, "dirty_requests"));
	printf("\tclean: %s\n", json_get_string(cache, "clean"));
	if (json_get(cache, "trouble")) {
		fputs("\ttrouble: ", stdout);
		print_text(json_get_string(cache, "trouble"));
	}
}

static void print_caches(json_object *caches)
{
	static const struct column columns[] = {
		{ .title = "IMAGE", .key = "image" },
		{ .title = "STATE", .key = "state" },
		{ .title = "SIZE", .key = "size", .size = true },
		{ .title = "USED", .key = "used_bytes", .size = true },
		{ .title = "DIRTY", .key = "dirty_bytes", .size = true },
		{ 0 },
	};
	json_object *cache;

	print_table(columns, caches);
	json_for_each(cache, caches) {
		if (json_get(cache, "trouble"))
			print_text(json_get_string(cache, "trouble"));
	}
}

static int list(const struct args *args, struct error *error)
{
	json_object *result;
	const int err = client_call("urbd.cache.List", NULL, &result, error);

	if (err)
		return err;
	if (!print_json(args, json_get(result, "caches")))
		print_caches(json_get(result, "caches"));
	json_object_put(result);
	return 0;
}

static int enable(const struct args *args, struct error *error)
{
	u64 size = DEFAULT_SIZE;
	json_object *params;
	int err = args_size(args, "size", MiB, &size, error);

	err = err ?: spec_params(args, &params, error);
	if (err)
		return err;
	json_set_u64(params, "size", size);
	return client_call("urbd.cache.Enable", params, NULL, error);
}

static int drain(const struct args *args, const char *method, bool force,
		 struct error *error)
{
	json_object *params;
	const int err = spec_params(args, &params, error);

	if (err)
		return err;
	if (force)
		json_set_bool(params, "force", true);
	return call_with_progress(args, "Flushing the cache", method, params,
				  NULL, error);
}

static int disable(const struct args *args, struct error *error)
{
	return drain(args, "urbd.cache.Disable", false, error);
}

static int flush(const struct args *args, struct error *error)
{
	return drain(args, "urbd.cache.Flush", args_value(args, "force"),
		     error);
}

static int invalidate(const struct args *args, struct error *error)
{
	json_object *params, *result;
	int err = spec_params(args, &params, error);

	err = err   ?:
		      client_call("urbd.cache.Invalidate", params, &result,
				  error);
	if (err)
		return err;
	if (json_get_bool(result, "unreached"))
		fputs("urbd: the cache is gone, but the cluster could not be reached: if the image stays marked, run this again\n",
		      stderr);
	json_object_put(result);
	return 0;
}

const struct command cache_commands[] = {
	{
		.name = "persistent-cache enable",
		.operands = "SPEC",
		.max_operands = 1,
		.summary = "Let writes to a Ceph image complete in the store",
		.example = "urbd persistent-cache enable ceph:rbd/db --size 4G",
		.flags = FLAGS(IMAGE_FLAGS,
			       FLAG("size", 's', "SIZE",
				    "room to keep in the store (1G)")),
		.run = enable,
	},
	{
		.name = "persistent-cache disable",
		.operands = "SPEC",
		.max_operands = 1,
		.summary = "Flush a Ceph image's cache, and remove it",
		.example = "urbd persistent-cache disable ceph:rbd/db",
		.flags = FLAGS(IMAGE_FLAGS, PROGRESS_FLAG),
		.run = disable,
	},
	{
		.name = "persistent-cache flush",
		.operands = "SPEC",
		.max_operands = 1,
		.summary = "Wait until the cluster has all that a cache holds",
		.example = "urbd persistent-cache flush ceph:rbd/db",
		.flags = FLAGS(
			IMAGE_FLAGS, PROGRESS_FLAG,
			UNSUPPORTED("image-id", "ID"),
			FLAG("force", 0, NULL,
			     "even over what another client has written since")),
		.run = flush,
	},
	{
		.name = "persistent-cache invalidate",
		.operands = "SPEC",
		.max_operands = 1,
		.summary = "Remove a cache and its mark, losing what it holds",
		.example = "urbd persistent-cache invalidate ceph:rbd/db",
		.flags = FLAGS(IMAGE_FLAGS, UNSUPPORTED("image-id", "ID")),
		.run = invalidate,
	},
	{
		.name = "persistent-cache list",
		.aliases = { "persistent-cache ls" },
		.summary = "List the caches, and what each has yet to write",
		.example = "urbd persistent-cache ls",
		.flags = FLAGS(FORMAT_FLAGS),
		.run = list,
	},
	{ 0 },
};
