// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/metrics.h"
#include "cli/mirror/commands.h"
#include "control/client.h"

static void declare(const char *name, const char *type, const char *help)
{
	printf("# HELP %s %s.\n# TYPE %s %s\n", name, help, name, type);
}

/* Declares a series of the daemon's tables, and gives its name to free(). */
static char *declare_series(json_object *series, const char *unit,
			    const char *type)
{
	char *name =
		format_text("urbd_%s_%s%s", json_get_string(series, "layer"),
			    json_get_string(series, "name"), unit);

	declare(name, type, json_get_string(series, "help"));
	return name;
}

static void print_histogram(json_object *series)
{
	char *name = declare_series(series, "_duration_seconds", "histogram");
	json_object *buckets = json_get(series, "buckets");
	const size_t last = json_object_array_length(buckets) - 1;
	const u64 nanoseconds = json_get_u64(series, "nanoseconds");
	u64 total = 0;

	for (size_t i = 0; i <= last; i++) {
		total += json_object_get_uint64(json_item(buckets, i));
		if (i < last)
			printf("%s_bucket{le=\"%.6f\"} %llu\n", name,
			       (double)(USEC << i) / SEC, total);
	}
	printf("%s_bucket{le=\"+Inf\"} %llu\n", name, total);
	printf("%s_sum %llu.%09llu\n", name, nanoseconds / SEC,
	       nanoseconds % SEC);
	printf("%s_count %llu\n", name, total);
	free(name);
}

static void print_counters(json_object *result)
{
	json_object *series;

	json_for_each(series, json_get(result, "counters")) {
		char *name =
			json_get_bool(series, "gauge") ?
				declare_series(series, "", "gauge") :
				declare_series(series, "_total", "counter");

		printf("%s %llu\n", name, json_get_u64(series, "value"));
		free(name);
	}
	json_for_each(series, json_get(result, "latencies"))
		print_histogram(series);
}

static void print_health(json_object *health)
{
	const char *status = json_get_string(health, "status");

	declare("urbd_health_status", "gauge",
		"0 for HEALTH_OK, 1 for HEALTH_WARN and 2 for HEALTH_ERR");
	printf("urbd_health_status %d\n",
	       !strcmp(status, "HEALTH_ERR") ? 2 :
					       !strcmp(status, "HEALTH_WARN"));
}

static void print_memory(json_object *use)
{
	json_object *pool;

	declare("urbd_mempool_bytes", "gauge", "Memory by what holds it");
	json_for_each(pool, json_get(use, "pools"))
		printf("urbd_mempool_bytes{pool=\"%s\"} %llu\n",
		       json_get_string(pool, "name"),
		       json_get_u64(pool, "bytes"));
	declare("urbd_resident_bytes", "gauge", "The daemon's resident memory");
	printf("urbd_resident_bytes %llu\n",
	       json_get_u64(use, "resident_bytes"));
}

/* Names hold no line break, so only these two need an escape. */
static void print_label(const char *name, const char *value)
{
	printf("%s=\"", name);
	for (; *value; value++) {
		if (*value == '"' || *value == '\\')
			putchar('\\');
		putchar(*value);
	}
	putchar('"');
}

static void print_flows(json_object *images, const char *key, const char *help)
{
	static const char *const directions[] = { "read", "write" };
	char *name = format_text("urbd_client_%s_total", key);
	json_object *image;

	declare(name, "counter", help);
	json_for_each(image, images) {
		for (size_t i = 0; i < ARRAY_SIZE(directions); i++) {
			printf("%s{", name);
			print_label("image", json_get_string(image, "spec"));
			printf(",direction=\"%s\"} %llu\n", directions[i],
			       json_get_u64(json_get(image, directions[i]),
					    key));
		}
	}
	free(name);
}

static const struct mirror_series {
	const char *name, *type, *key;
	bool by_peer;
	const char *help;
} mirror_series[] = {
	{ "urbd_mirror_primary", "gauge", "primary", false,
	  "1 for a mirror's primary, and 0 for a replica" },
	{ "urbd_mirror_snapshot_timestamp_seconds", "gauge", "last_update",
	  false, "When an image took or received its last mirror snapshot" },
	{ "urbd_mirror_failing", "gauge", "failing", true,
	  "1 if the last visit to a peer failed" },
	{ "urbd_mirror_success_timestamp_seconds", "gauge", "last_success",
	  true, "When the last visit that succeeded began" },
	{ "urbd_mirror_bytes_total", "counter", "bytes", true,
	  "Data sent to or fetched from a peer" },
};

/* @site is the image itself, or one of its peers. */
static void print_mirror(const struct mirror_series *series, json_object *image,
			 json_object *site)
{
	if (!json_get(site, series->key))
		return;
	printf("%s{", series->name);
	print_label("image", json_get_string(image, "spec"));
	if (series->by_peer) {
		putchar(',');
		print_label("peer", json_get_string(site, "site_name"));
	}
	printf("} %llu\n", json_get_u64(site, series->key));
}

static void print_mirrors(json_object *images)
{
	for (size_t i = 0; i < ARRAY_SIZE(mirror_series); i++) {
		const struct mirror_series *series = &mirror_series[i];
		json_object *image, *site;

		declare(series->name, series->type, series->help);
		json_for_each(image, images) {
			print_mirror(series, image,
				     series->by_peer ? NULL : image);
			json_for_each(site, json_get(image, "peer_sites"))
				print_mirror(series, image,
					     series->by_peer ? site : NULL);
		}
	}
}

static const struct source {
	const char *method;
	void (*print)(json_object *result);
} sources[] = {
	{ "urbd.store.Health", print_health },
	{ "urbd.daemon.Counters", print_counters },
	{ "urbd.daemon.Memory", print_memory },
};

int metrics_print(struct error *error)
{
	json_object *results[ARRAY_SIZE(sources)] = { 0 };
	json_object *images = NULL, *mirrors = NULL;
	int err =
		client_list("urbd.traffic.List", NULL, "spec", &images, error);

	err = err ?: mirror_list(NULL, &mirrors, error);
	for (size_t i = 0; i < ARRAY_SIZE(sources) && !err; i++)
		err = client_call(sources[i].method, NULL, &results[i], error);
	for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
		if (!err)
			sources[i].print(results[i]);
		json_object_put(results[i]);
	}
	if (!err) {
		print_flows(images, "ops", "Clients' requests to each image");
		print_flows(images, "bytes", "The bytes of those requests");
		print_mirrors(mirrors);
	}
	json_object_put(mirrors);
	json_object_put(images);
	return err;
}
