// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/origin.h"

static int ask(struct origin *origin, const char *method,
	       const struct spec *spec, json_object **result)
{
	json_object *params = json_object_new_object();
	char *text = spec_text(spec);

	json_set_string(params, "spec", text);
	free(text);
	return client_ask(origin->client, method, params, result,
			  origin->error);
}

static void add_point(struct origin *origin, char *spec, const char *name,
		      json_object *info)
{
	struct point *point = &origin->points[origin->nr_points++];

	point->spec = spec;
	point->name = name;
	point->size = json_get_u64(info, "size");
	point->protected = json_get_bool(info, "protected");
}

static void list_points(struct origin *origin)
{
	json_object *snapshots = json_get(origin->history, "snapshots"), *each;
	const size_t count =
		snapshots ? json_object_array_length(snapshots) : 0;
	const char *last = origin->spec.snap;
	struct spec spec = origin->spec;

	origin->points = xreallocarray(NULL, count + 1, sizeof(struct point));
	json_for_each(each, snapshots) {
		const char *name = json_get_string(each, "name");

		if (!strcmp(name, last))
			break;
		snprintf(spec.snap, sizeof(spec.snap), "%s", name);
		add_point(origin, spec_text(&spec), name, each);
	}
	if (*last)
		add_point(origin, spec_text(&origin->spec), last, origin->info);
	else
		add_point(origin,
			  xstrdup(json_get_string(origin->info, "spec")), NULL,
			  origin->info);
}

static int look_up(struct origin *origin, bool history)
{
	struct spec head = origin->spec;
	int err;

	if (!*head.snap) {
		err = ask(origin, "urbd.view.Open", &head, &origin->info);
		if (history)
			origin->history = json_object_get(origin->info);
		return err;
	}
	*head.snap = '\0';
	err = ask(origin, "urbd.image.Get", &origin->spec, &origin->info);
	if (err || !history)
		return err;
	return ask(origin, "urbd.snap.List", &head, &origin->history);
}

int origin_open(struct origin *origin, const char *spec, bool history,
		struct error *error)
{
	int err;

	*origin = (struct origin){ .error = error };
	err = spec_parse(spec, NULL, &origin->spec, error);
	err = err ?: client_open(&origin->client, error);
	err = err ?: look_up(origin, history);
	if (!err)
		list_points(origin);
	return err;
}

void origin_close(struct origin *origin)
{
	for (size_t i = 0; i < origin->nr_points; i++)
		free(origin->points[i].spec);
	free(origin->points);
	json_object_put(origin->history);
	json_object_put(origin->info);
	if (origin->client)
		client_close(origin->client);
}

struct sending {
	struct taker counter;
	struct taker *taker;
	struct pump *pump;
	const struct origin *origin;
	size_t point;
	struct progress *progress;
};

static int count_and_pass(struct taker *counter, u64 offset, u64 length,
			  const void *data)
{
	struct sending *sending =
		container_of(counter, struct sending, counter);
	const struct origin *origin = sending->origin;
	const double share =
		(double)offset / (double)origin->points[sending->point].size;

	progress_set(sending->progress,
		     (u32)(100 * ((double)sending->point + share) /
			   (double)origin->nr_points));
	return sending->taker->take(sending->taker, offset, length, data);
}

static int fetch(void *arg, const struct diff_extent *extent)
{
	const struct sending *sending = arg;

	return pump_read(sending->pump, extent->offset, extent->length,
			 !extent->exists);
}

int origin_send(struct origin *origin, size_t i, struct diff_query *query,
		struct taker *taker, struct progress *progress)
{
	struct sending sending = { .counter.take = count_and_pass,
				   .taker = taker,
				   .origin = origin,
				   .point = i,
				   .progress = progress };
	int err;

	query->spec = origin->points[i].spec;
	err = pump_open(query->spec, &sending.counter, origin->error,
			&sending.pump);
	if (err)
		return err;
	err = diff_each(query, fetch, &sending, origin->error);
	err = err ?: pump_drain(sending.pump);
	pump_close(sending.pump);
	return err;
}
