// SPDX-License-Identifier: GPL-2.0
/* Commands that look into the running daemon. */
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "cli/metrics.h"
#include "cli/output.h"
#include "control/client.h"

static json_object *layer_of(json_object *dump, json_object *series)
{
	const char *layer = json_get_string(series, "layer");

	if (!json_get(dump, layer))
		json_set(dump, layer, json_object_new_object());
	return json_get(dump, layer);
}

/* The buckets that are not empty, each under the most microseconds it holds. */
static json_object *describe_latency(json_object *series)
{
	json_object *buckets = json_get(series, "buckets");
	json_object *histogram = json_object_new_object();
	json_object *latency = json_object_new_object();
	const size_t last = json_object_array_length(buckets) - 1;
	u64 total = 0;

	for (size_t i = 0; i <= last; i++) {
		const u64 count = json_object_get_uint64(json_item(buckets, i));
		char bound[24];

		snprintf(bound, sizeof(bound), "%llu", 1ULL << i);
		if (count)
			json_set_u64(histogram, i < last ? bound : "more",
				     count);
		total += count;
	}
	json_set_u64(latency, "count", total);
	json_set_u64(latency, "sum_us",
		     json_get_u64(series, "nanoseconds") / USEC);
	json_set(latency, "histogram_us", histogram);
	return latency;
}

static int perf_dump(const struct args *args, struct error *error)
{
	json_object *result, *series, *dump;
	const int err =
		client_call("urbd.daemon.Counters", NULL, &result, error);

	if (err)
		return err;
	dump = json_object_new_object();
	json_for_each(series, json_get(result, "counters"))
		json_set_u64(layer_of(dump, series),
			     json_get_string(series, "name"),
			     json_get_u64(series, "value"));
	json_for_each(series, json_get(result, "latencies")) {
		char *key = format_text("%s_latency",
					json_get_string(series, "name"));

		json_set(layer_of(dump, series), key, describe_latency(series));
		free(key);
	}
	if (!print_json(args, dump))
		puts(json_object_to_json_string_ext(
			dump,
			JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED));
	json_object_put(dump);
	json_object_put(result);
	return 0;
}

static int config_show(const struct args *args, struct error *error)
{
	static const struct column columns[] = {
		{ .title = "NAME", .key = "name" },
		{ .title = "VALUE", .key = "value" },
		{ .title = "SOURCE", .key = "source" },
		{ 0 },
	};
	json_object *result;
	const int err =
		client_call("urbd.daemon.Settings", NULL, &result, error);

	if (err)
		return err;
	if (!print_json(args, json_get(result, "settings")))
		print_table(columns, json_get(result, "settings"));
	json_object_put(result);
	return 0;
}

static void print_mempools(json_object *use)
{
	static const struct column columns[] = {
		{ .title = "POOL", .key = "name" },
		{ .title = "BYTES", .key = "bytes", .size = true },
		{ .title = "ITEMS", .key = "items", .number = true },
		{ 0 },
	};

	print_table(columns, json_get(use, "pools"));
	printf("%s in all, of %s resident; memory_target is %s\n",
	       size_text(json_get_u64(use, "total_bytes")).text,
	       size_text(json_get_u64(use, "resident_bytes")).text,
	       size_text(json_get_u64(use, "target_bytes")).text);
}

static int mempools(const struct args *args, struct error *error)
{
	json_object *use;
	const int err = client_call("urbd.daemon.Memory", NULL, &use, error);

	if (err)
		return err;
	if (!print_json(args, use))
		print_mempools(use);
	json_object_put(use);
	return 0;
}

static int metrics(const struct args *args, struct error *error)
{
	return metrics_print(error);
}

const struct command daemon_commands[] = {
	{
		.name = "config show",
		.summary = "Show the daemon's settings, and where each was set",
		.example = "urbd config show",
		.flags = FLAGS(FORMAT_FLAGS),
		.run = config_show,
	},
	{
		.name = "mempools",
		.summary = "Show what holds the daemon's memory",
		.example = "urbd mempools",
		.flags = FLAGS(FORMAT_FLAGS),
		.run = mempools,
	},
	{
		.name = "metrics",
		.summary = "Print the daemon's figures for Prometheus",
		.example = "urbd metrics",
		.run = metrics,
	},
	{
		.name = "perf dump",
		.summary = "Print each layer's counters and latencies as JSON",
		.example = "urbd perf dump",
		.flags = FLAGS(FORMAT_FLAGS),
		.run = perf_dump,
	},
	{ 0 },
};
