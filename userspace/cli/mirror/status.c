// SPDX-License-Identifier: GPL-2.0
/* Images' statuses, as rbd shows them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/text.h"
#include "cli/mirror/commands.h"
#include "control/client.h"

int mirror_list(const char *place, json_object **images, struct error *error)
{
	char *prefix = format_text("%s%s", place ?: "", place ? "/" : "");
	json_object *params = json_object_new_object();

	json_set_string(params, "prefix", prefix);
	free(prefix);
	return client_list("urbd.mirror.List", params, "spec", images, error);
}

void set_date(json_object *object, const char *key, u64 seconds)
{
	const time_t time = (time_t)seconds;
	char text[32] = "";
	struct tm local;

	if (seconds && localtime_r(&time, &local))
		strftime(text, sizeof(text), "%Y-%m-%d %H:%M:%S", &local);
	json_set_string(object, key, text);
}

static void word_date(json_object *object, const char *key)
{
	set_date(object, key, json_get_u64(object, key));
}

void mirror_word_status(json_object *status)
{
	json_object *each;

	word_date(status, "last_update");
	word_date(status, "next_snapshot");
	json_for_each(each, json_get(status, "peer_sites")) {
		word_date(each, "last_update");
		word_date(each, "last_success");
	}
	json_for_each(each, json_get(status, "snapshots"))
		word_date(each, "timestamp");
}

static void print_line(const char *title, json_object *object, const char *key)
{
	const char *text = json_get_string(object, key);

	if (text && *text)
		printf("%s%s\n", title, text);
}

static void print_site(json_object *site)
{
	print_line("    name: ", site, "site_name");
	print_line("    state: ", site, "state");
	print_line("    description: ", site, "description");
	print_line("    last_update: ", site, "last_update");
	print_line("    last_success: ", site, "last_success");
}

void mirror_print_status(json_object *status)
{
	json_object *each;

	printf("%s:\n", json_get_string(status, "name"));
	print_line("  global_id:   ", status, "global_id");
	print_line("  state:       ", status, "state");
	print_line("  description: ", status, "description");
	print_line("  last_update: ", status, "last_update");
	json_for_each(each, json_get(status, "peer_sites")) {
		puts(each_i ? "" : "  peer_sites:");
		print_site(each);
	}
	puts("  snapshots:");
	json_for_each(each, json_get(status, "snapshots")) {
		const char *id = json_get_string(each, "id");

		printf("    %s%s%s\n", id ?: "", id ? " " : "",
		       json_get_string(each, "name"));
	}
}
