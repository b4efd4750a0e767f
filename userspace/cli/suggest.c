// SPDX-License-Identifier: GPL-2.0
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/device.h"
#include "cli/image.h"
#include "cli/suggest.h"
#include "control/client.h"

void suggest(const char *typed, const char *format, ...)
{
	va_list args;
	char *text;
	int len;

	va_start(args, format);
	len = vasprintf(&text, format, args);
	va_end(args);
	if (len < 0)
		return;
	if (!strncmp(text, typed, strlen(typed)))
		puts(text);
	free(text);
}

void suggest_devices(const char *typed)
{
	json_object *rows = json_object_new_array(), *row;
	struct error ignored;

	device_rows(NULL, rows, &ignored);
	json_for_each(row, rows)
		suggest(typed, "%s", json_get_string(row, "device"));
	json_object_put(rows);
}

/* A method of the daemon, and where its result has the names. */
struct source {
	const char *method, *rows;
	const char *name; /* NULL if the rows are names */
};

static const struct source pools = { "urbd.pool.List", "names", NULL };
static const struct source namespaces = { "urbd.namespace.List", "names",
					  NULL };
static const struct source groups = { "urbd.group.List", "names", NULL };
static const struct source images = { "urbd.image.List", "images", NULL };
static const struct source snapshots = { "urbd.snap.List", "snapshots",
					 "name" };

/* Takes over @params. */
static void suggest_from(const struct source *source, json_object *params,
			 const char *typed, const char *lead,
			 const char *suffix)
{
	json_object *page, *row;
	struct error ignored;
	bool more = true;

	while (more && !client_call(source->method, json_object_get(params),
				    &page, &ignored)) {
		const char *name = NULL;

		json_for_each(row, json_get(page, source->rows)) {
			name = json_object_get_string(
				source->name ? json_get(row, source->name) :
					       row);
			suggest(typed, "%s%s%s", lead, name, suffix);
		}
		more = json_get_bool(page, "more");
		json_set_string(params, "after", name);
		json_object_put(page);
	}
	json_object_put(params);
}

void suggest_pools(const char *typed, const char *lead, const char *suffix)
{
	suggest_from(&pools, json_object_new_object(), typed, lead, suffix);
}

/* Asking a cluster could take minutes. */
static bool parse_local(const char *text, const struct spec_defaults *place,
			struct spec *spec)
{
	struct error ignored;

	return !spec_parse(text, place, spec, &ignored) &&
	       !is_ceph_spec(spec->pool);
}

void suggest_snapshots(const char *typed, const char *lead, const char *image,
		       const struct spec_defaults *place)
{
	json_object *params;
	struct spec spec;
	char *text;

	if (!parse_local(image, place, &spec))
		return;
	*spec.snap = '\0';
	text = spec_text(&spec);
	params = params_about(text);
	suggest_from(&snapshots, params, typed, lead, "");
	free(text);
}

static json_object *params_of(const struct spec *spec)
{
	json_object *params = json_object_new_object();
	char *place = format_text("%s%s%s", spec->pool,
				  *spec->namespace ? "/" : "", spec->namespace);

	json_set_string(params, "pool", place);
	free(place);
	return params;
}

/* @folder is what @lead has of the spec: "", "pool/" or "pool/namespace/". */
static void suggest_within(const struct source *source, const char *typed,
			   const char *lead, const char *folder,
			   const struct spec_defaults *place)
{
	char *example = format_text("%simage", folder);
	struct spec spec;

	if (parse_local(example, place, &spec)) {
		suggest_from(source, params_of(&spec), typed, lead, "");
		if (*folder && !*spec.namespace)
			suggest_from(&namespaces, params_of(&spec), typed, lead,
				     "/");
	}
	if (!*folder && !place->pool)
		suggest_pools(typed, lead, "/");
	free(example);
}

void suggest_groups(const char *typed, const struct spec_defaults *place)
{
	const char *slash = strrchr(typed, '/');
	char *folder = format_text("%.*s", slash ? (int)(slash + 1 - typed) : 0,
				   typed);

	suggest_within(&groups, typed, folder, folder, place);
	free(folder);
}

void suggest_specs(const char *typed, const char *lead,
		   const struct spec_defaults *place)
{
	const char *spec = typed + strlen(lead);
	const char *mark = strchr(spec, '@') ?: strrchr(spec, '/');
	const char *end = mark ? mark + 1 : spec;
	char *longer = format_text("%.*s", (int)(end - typed), typed);

	if (mark && *mark == '@') {
		char *image = format_text("%.*s", (int)(mark - spec), spec);

		suggest_snapshots(typed, longer, image, place);
		free(image);
	} else {
		suggest_within(&images, typed, longer, longer + strlen(lead),
			       place);
	}
	free(longer);
}
