// SPDX-License-Identifier: GPL-2.0
/* Choosing, finding and describing migrations. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "migration/private.h"

static prepare_fn *choose(const struct migration_request *request)
{
	if (request->import)
		return import_prepare;
	if (is_ceph_spec(request->source))
		return inward_prepare;
	return is_ceph_spec(request->destination) ? outward_prepare :
						    local_prepare;
}

void migration_prepare(struct catalog *catalog,
		       const struct migration_request *request,
		       struct error *error, store_done_fn *done, void *arg)
{
	choose(request)(catalog, request, error, done, arg);
}

static bool is_end(const struct migration *migration, const char *end,
		   const char *spec)
{
	return !strcmp(json_get_string(migration->saved, end) ?: "", spec);
}

int migration_find(struct catalog *catalog, const char *spec,
		   const struct image_info **info, struct error *error)
{
	const int err = catalog_find(catalog, spec, info, error);
	const struct migration *migration, *found = NULL;

	if (!err && *(*info)->snap)
		return fail(error, -EINVAL,
			    "this command takes an image, not a snapshot");
	if (!err && face_of(*info)->image->migration)
		return 0;
	list_for_each_entry(migration, &catalog->migrations, link) {
		if (!is_end(migration, "source", spec) &&
		    !is_end(migration, "destination", spec))
			continue;
		if (found)
			return fail(
				error, -EINVAL,
				"'%s' is an end of the migrations of both '%s' and '%s': give one of those names",
				spec, found->image->spec,
				migration->image->spec);
		found = migration;
	}
	if (found) {
		*info = &found->image->head.info;
		return 0;
	}
	if (is_ceph_spec(spec))
		return fail(
			error, -EINVAL,
			"no migration from or to '%s' has been prepared here",
			spec);
	return err;
}

bool migration_is_filling(const struct image_info *info)
{
	const struct face *face = face_of(info);

	return face->detour && !face->detour->whole && !face->image->proxy;
}

static void set_field(json_object *status, const char *end, const char *field,
		      const char *value)
{
	char *key = format_text("%s_%s", end, field);

	json_set_string(status, key, value);
	free(key);
}

static void describe_end(json_object *status, const char *end, const char *text,
			 const struct image_info *info)
{
	char *by_id = info_id_spec(info);
	struct spec spec = { 0 };
	struct error error;

	spec_parse(text, NULL, &spec, &error);
	set_field(status, end, "pool_name", spec.pool);
	set_field(status, end, "pool_namespace", spec.namespace);
	set_field(status, end, "image_name", spec.image);
	set_field(status, end, "image_id",
		  is_ceph_spec(text) ? "" : strrchr(by_id, '/') + 1);
	free(by_id);
}

static const char *trouble(const struct migration *migration)
{
	const char *text = migration->kind->trouble ?
				   migration->kind->trouble(migration) :
				   "";

	return *text ? text : migration->failure.text;
}

json_object *migration_describe(const struct image_info *info)
{
	const struct migration *migration = face_of(info)->image->migration;
	json_object *saved = migration ? migration->saved : NULL, *status;
	const char *source = json_get_string(saved, "source");

	if (!saved)
		return NULL;
	info = image_head(info);
	status = json_object_new_object();
	if (migration->kind == &import_migration)
		json_set_string(status, "source_spec", source);
	else
		describe_end(status, "source", source, info);
	describe_end(status, "dest", json_get_string(saved, "destination"),
		     info);
	json_set_string(status, "state", json_get_string(saved, "state"));
	json_set_string(status, "state_description", trouble(migration));
	return status;
}
