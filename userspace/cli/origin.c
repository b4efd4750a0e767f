// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/image.h"
#include "cli/origin.h"

/* With @from, the reply lists only that snapshot and the origin's own. */
static int ask(struct origin *origin, const char *method, const char *spec,
	       const char *from, json_object **result)
{
	json_object *params = params_about(spec);

	json_set_string(params, "from_snap", from);
	if (from && *origin->spec.snap)
		json_set_string(params, "to_snap", origin->spec.snap);
	return client_ask(origin->client, method, params, result,
			  origin->error);
}

/* With NULL for @name, it is the view of the head. */
static struct point make_point(const struct origin *origin, const char *name,
			       u64 id, json_object *info)
{
	struct point point = { .name = name,
			       .id = id,
			       .size = json_get_u64(info, "size"),
			       .protected = json_get_bool(info, "protected") };
	struct spec spec = origin->spec;
	char *text;

	if (!name) {
		point.spec = xstrdup(json_get_string(info, "spec"));
		return point;
	}
	snprintf(spec.snap, sizeof(spec.snap), "%s", name);
	text = spec_text(&spec);
	point.spec = spec_pin(text, json_get_string(origin->info, "id"), id);
	free(text);
	return point;
}

/* Puts the snapshots before the only point so far. */
static int add_history(struct origin *origin)
{
	json_object *snapshots = json_get(origin->history, "snapshots"), *each;
	const struct point last = origin->points[0];
	size_t count = 0;

	origin->points = xreallocarray(origin->points,
				       json_object_array_length(snapshots) + 1,
				       sizeof(last));
	json_for_each(each, snapshots) {
		const u64 id = json_get_u64(each, "id");

		if (id == last.id)
			break;
		origin->points[count++] = make_point(
			origin, json_get_string(each, "name"), id, each);
	}
	origin->points[count] = last;
	origin->nr_points = count + 1;
	if (!last.name ||
	    !strcmp(json_get_string(each, "name") ?: "", last.name))
		return 0;
	return fail(origin->error, -ESTALE,
		    "snapshot '%s' was renamed meanwhile: try again",
		    last.name);
}

/* The history is all snapshots, or only @from, or with "" none. */
static int look_up(struct origin *origin, const char *from)
{
	const char *name = *origin->spec.snap ? origin->spec.snap : NULL;
	char *text = spec_text(&origin->spec);
	int err = ask(origin, name ? "urbd.image.Get" : "urbd.view.Open", text,
		      name ? NULL : from, &origin->info);

	free(text);
	if (err)
		return err;
	if (json_get_bool(origin->info, "live"))
		report(REPORT_WARNING,
		       "a store is missing or has failed, so the image is read directly: let nobody write to it meanwhile");
	origin->points = xzalloc(sizeof(struct point));
	origin->points[origin->nr_points++] = make_point(
		origin, name, json_get_u64(origin->info, "snapshot_id"),
		origin->info);
	if (from && !*from)
		return 0;
	if (name)
		err = ask(origin, "urbd.snap.List", origin->points[0].spec,
			  from, &origin->history);
	else
		origin->history = json_object_get(origin->info);
	return err ?: add_history(origin);
}

static int open_from(struct origin *origin, const char *spec, const char *from,
		     struct error *error)
{
	int err;

	*origin = (struct origin){ .error = error };
	err = spec_parse(spec, NULL, &origin->spec, error);
	err = err ?: client_open(&origin->client, error);
	return err ?: look_up(origin, from);
}

int origin_open(struct origin *origin, const char *spec, bool history,
		struct error *error)
{
	return open_from(origin, spec, history ? NULL : "", error);
}

/* Forgets all points but the last. Gives the id of the one called @name. */
static u64 keep_last(struct origin *origin, const char *name)
{
	const size_t last = origin->nr_points - 1;
	u64 id = 0;

	for (size_t i = 0; i <= last; i++) {
		if (!strcmp(origin->points[i].name ?: "", name))
			id = origin->points[i].id;
		if (i < last)
			free(origin->points[i].spec);
	}
	origin->points[0] = origin->points[last];
	origin->nr_points = 1;
	return id;
}

int origin_open_since(struct origin *origin, const char *spec, const char *from,
		      u64 *from_id, struct error *error)
{
	const int err = open_from(origin, spec, from, error);

	*from_id = err ? 0 : keep_last(origin, from);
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

void origin_since_previous(const struct origin *origin, size_t i,
			   struct diff_query *query)
{
	query->from_snap = i ? origin->points[i - 1].name : NULL;
	query->from_id = i ? origin->points[i - 1].id : 0;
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

/* Opening costs as much as the point has layers, so an empty diff does not. */
static int fetch(void *arg, const struct diff_extent *extent)
{
	struct sending *sending = arg;
	const struct origin *origin = sending->origin;
	int err = 0;

	if (!sending->pump)
		err = pump_open(origin->points[sending->point].spec,
				&sending->counter, origin->error,
				&sending->pump);
	return err   ?:
		       pump_read(sending->pump, extent->offset, extent->length,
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
	err = diff_each(query, fetch, &sending, origin->error);
	if (!sending.pump)
		return err;
	err = err ?: pump_drain(sending.pump);
	pump_close(sending.pump);
	return err;
}
