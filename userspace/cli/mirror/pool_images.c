// SPDX-License-Identifier: GPL-2.0
/* The commands for all mirrored images of a pool. */
#include <stdio.h>
#include <string.h>

#include "cli/mirror/commands.h"
#include "cli/names.h"
#include "cli/output.h"
#include "control/client.h"

static int list_place(const struct args *args, json_object **images,
		      struct error *error)
{
	json_object *params;
	int err = place_params(args, args->operands[0], &params, error);

	if (err)
		return err;
	/* An empty list must not come from a mistyped name. */
	err = client_call("urbd.schedule.List", json_object_get(params), NULL,
			  error);
	err = err   ?:
		      mirror_list(json_get_string(params, "pool"), images,
				  error);
	json_object_put(params);
	return err;
}

/* The worst of its own and its peers'. */
static const char *state_of(json_object *image)
{
	static const char *const order[] = { "error", "syncing", "replaying" };
	const char *own = strchr(json_get_string(image, "state"), '+') + 1;
	json_object *site;

	for (size_t i = 0; i < ARRAY_SIZE(order); i++) {
		if (!strcmp(own, order[i]))
			return own;
		json_for_each(site, json_get(image, "peer_sites")) {
			if (strstr(json_get_string(site, "state"), order[i]))
				return order[i];
		}
	}
	return own;
}

static json_object *summarise(json_object *images)
{
	json_object *summary = json_object_new_object();
	json_object *states = json_object_new_object(), *image;
	const char *health;

	json_for_each(image, images)
		json_set_u64(states, state_of(image),
			     json_get_u64(states, state_of(image)) + 1);
	health = json_get(states, "error") ? "ERROR" : "OK";
	json_set_string(summary, "health", health);
	json_set_string(summary, "daemon_health", "OK");
	json_set_string(summary, "image_health", health);
	json_set(summary, "states", states);
	return summary;
}

static void print_status(json_object *status, size_t total)
{
	json_object *summary = json_get(status, "summary"), *image;

	printf("health: %s\ndaemon health: %s\nimage health: %s\nimages: %zu total\n",
	       json_get_string(summary, "health"),
	       json_get_string(summary, "daemon_health"),
	       json_get_string(summary, "image_health"), total);
	json_object_object_foreach(json_get(summary, "states"), state, count)
		printf("    %s %s\n", json_object_get_string(count), state);
	json_for_each(image, json_get(status, "images")) {
		puts(image_i ? "" : "\nIMAGES");
		mirror_print_status(image);
	}
}

int mirror_pool_status(const struct args *args, struct error *error)
{
	json_object *images, *image, *status;
	const int err = list_place(args, &images, error);

	if (err)
		return err;
	status = json_object_new_object();
	json_set(status, "summary", summarise(images));
	json_for_each(image, images)
		mirror_word_status(image);
	if (args_value(args, "verbose"))
		json_set(status, "images", json_object_get(images));
	if (!print_json(args, status))
		print_status(status, json_object_array_length(images));
	json_object_put(status);
	json_object_put(images);
	return 0;
}

/* Goes on past those that are refused. */
static int change_all(const struct args *args, enum mirror_verb verb,
		      struct error *error)
{
	const bool demotes = verb == MIRROR_DEMOTE;
	json_object *images, *image;
	u32 done = 0, failed = 0;
	int err = list_place(args, &images, error);

	if (err)
		return err;
	json_for_each(image, images) {
		int one;

		if (json_get_bool(image, "primary") != demotes)
			continue;
		one = mirror_image_change(args, json_get_string(image, "spec"),
					  verb, error);
		if (one)
			report(REPORT_WARNING, "%s", error->text);
		err = err ?: one;
		done += !one;
		failed += !!one;
	}
	json_object_put(images);
	printf("%s %u mirrored images\n", demotes ? "Demoted" : "Promoted",
	       done);
	return err ? fail(error, err, "%u images stay as they were", failed) :
		     0;
}

int mirror_pool_promote(const struct args *args, struct error *error)
{
	return change_all(args, MIRROR_PROMOTE, error);
}

int mirror_pool_demote(const struct args *args, struct error *error)
{
	return change_all(args, MIRROR_DEMOTE, error);
}
