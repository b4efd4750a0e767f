// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/metrics.h"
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
		format_text("urbd_%s_%s_%s", json_get_string(series, "layer"),
			    json_get_string(series, "name"), unit);

	declare(name, type, json_get_string(series, "help"));
	return name;
}

static void print_histogram(json_object *series)
{
	char *name = declare_series(series, "duration_seconds", "histogram");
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
		char *name = declare_series(series, "total", "counter");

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

static const struct source {
	const char *method;
	void (*print)(json_object *result);
} sources[] = {
	{ "urbd.store.Health", print_health },
	{ "urbd.daemon.Counters", print_counters },
};

int metrics_print(struct error *error)
{
	json_object *results[ARRAY_SIZE(sources)] = { 0 };
	int err = 0;

	for (size_t i = 0; i < ARRAY_SIZE(sources) && !err; i++)
		err = client_call(sources[i].method, NULL, &results[i], error);
	for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
		if (!err)
			sources[i].print(results[i]);
		json_object_put(results[i]);
	}
	return err;
}
