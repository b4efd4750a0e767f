// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "cli/rates.h"
#include "control/client.h"

const char *const metric_keys[METRICS] = {
	"write_ops",  "read_ops",      "write_bytes",
	"read_bytes", "write_latency", "read_latency",
};

static char *place_of(json_object *image)
{
	const char *namespace = json_get_string(image, "pool_namespace");

	return format_text("%s%s%s", json_get_string(image, "pool"),
			   *namespace ? "/" : "", namespace);
}

static bool is_wanted(const struct rates *rates, json_object *image)
{
	char *place = place_of(image);
	const bool wanted = !rates->place || !strcmp(place, rates->place);

	free(place);
	return wanted;
}

/* By the images' ids, which outlast a rename. */
static int fetch_counts(const struct rates *rates, json_object *counts,
			struct error *error)
{
	json_object *images, *image;
	const int err =
		client_list("urbd.traffic.List", NULL, "spec", &images, error);

	if (err)
		return err;
	json_for_each(image, images) {
		if (is_wanted(rates, image))
			json_set(counts, json_get_string(image, "id"),
				 json_object_get(image));
	}
	json_object_put(images);
	return 0;
}

/* A daemon that has restarted counts from 0 again. */
static double gain(json_object *now, json_object *before, const char *key)
{
	const u64 new = json_get_u64(now, key), old = json_get_u64(before, key);

	return (double)(new >= old ? new - old : new);
}

/* Reads and writes take turns among the metrics. */
static double measure(json_object *image, json_object *earlier,
		      enum metric metric, double seconds)
{
	const char *direction = metric % 2 ? "read" : "write";
	json_object *now = json_get(image, direction);
	json_object *before = json_get(earlier, direction);

	if (metric < METRIC_WRITE_BYTES)
		return gain(now, before, "ops") / seconds;
	if (metric < METRIC_WRITE_LATENCY)
		return gain(now, before, "bytes") / seconds;
	return gain(now, before, "nanoseconds") /
	       MAX(gain(now, before, "pieces"), 1);
}

static void add_row(json_object *rows, json_object *image, json_object *earlier,
		    double seconds)
{
	static const char *const names[] = { "pool", "pool_namespace",
					     "image" };
	json_object *row = json_object_new_object();
	bool shown = json_get_bool(earlier, "shown");

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		json_set_string(row, names[i],
				json_get_string(image, names[i]));
	for (int metric = 0; metric < METRICS; metric++) {
		const double value = measure(image, earlier, metric, seconds);

		json_set(row, metric_keys[metric],
			 json_object_new_double(value));
		shown |= value > 0;
	}
	json_set_bool(image, "shown", shown);
	if (shown)
		json_object_array_add(rows, row);
	else
		json_object_put(row);
}

int rates_look(struct rates *rates, struct error *error)
{
	json_object *counts = json_object_new_object(), *rows;
	const int err = fetch_counts(rates, counts, error);
	const u64 when = clock_now();

	if (err) {
		json_object_put(counts);
		return err;
	}
	rows = json_object_new_array();
	json_object_object_foreach(counts, id, image) {
		if (rates->counts)
			add_row(rows, image, json_get(rates->counts, id),
				(double)(when - rates->when) / SEC);
	}
	rates_free(rates);
	*rates = (struct rates){ rates->place, rows, counts, when };
	return 0;
}

void rates_free(struct rates *rates)
{
	json_object_put(rates->rows);
	json_object_put(rates->counts);
}

static double value_of(json_object *row, enum metric metric)
{
	return json_object_get_double(json_get(row, metric_keys[metric]));
}

static int largest_first(const void *one, const void *other, void *metric)
{
	json_object *a = *(json_object *const *)one;
	json_object *b = *(json_object *const *)other;
	const double first = value_of(a, *(const enum metric *)metric);
	const double second = value_of(b, *(const enum metric *)metric);

	return (first < second) - (first > second) ?:
		       strcmp(json_get_string(a, "image"),
			      json_get_string(b, "image"));
}

void rates_sort(struct rates *rates, enum metric metric)
{
	struct array_list *rows = json_object_get_array(rates->rows);

	qsort_r(rows->array, rows->length, sizeof(*rows->array), largest_first,
		&metric);
}

/* Divides *@value by 1000 until it is below that, and gives how often. */
static size_t scale(double *value, size_t most)
{
	size_t steps = 0;

	for (; *value >= 1000 && steps < most; steps++)
		*value /= 1000;
	return steps;
}

struct rate_text rate_text(json_object *row, enum metric metric)
{
	static const char *const counts[] = { "", "k", "M", "G" };
	static const char *const times[] = { "ns", "us", "ms", "s" };
	double value = value_of(row, metric);
	const u64 whole = (u64)value;
	const size_t steps = scale(&value, ARRAY_SIZE(times) - 1);
	struct rate_text out;

	if (metric >= METRIC_WRITE_LATENCY)
		snprintf(out.text, sizeof(out.text), "%.2f %s", value,
			 times[steps]);
	else if (metric >= METRIC_WRITE_BYTES)
		snprintf(out.text, sizeof(out.text), "%s/s",
			 size_text(whole).text);
	else
		snprintf(out.text, sizeof(out.text), "%.*f%s/s",
			 steps && whole % 1000 ? 2 : 0, value, counts[steps]);
	return out;
}

char *rate_name(const struct rates *rates, json_object *row)
{
	const char *image = json_get_string(row, "image");
	char *place = place_of(row);
	char *name = rates->place ? xstrdup(image) :
				    format_text("%s/%s", place, image);

	free(place);
	return name;
}
