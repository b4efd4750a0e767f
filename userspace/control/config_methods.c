// SPDX-License-Identifier: GPL-2.0
/* Images' metadata, and options. */
#include <string.h>

#include "control/methods.h"
#include "control/pager.h"
#include "image/config.h"

#define PAGE_BYTES (256 * KiB)

static int find_metadata(struct call *call, struct catalog *catalog,
			 struct shelf *shelf)
{
	const struct image_info *info;
	const int err =
		catalog_find(catalog, call_spec(call), &info, &call->error);

	if (!err)
		*shelf = image_shelf(info->uuid, NOTE_METADATA);
	return err;
}

static void get_metadata(struct call *call, void *context)
{
	const struct served *served = context;
	struct shelf shelf;
	int err = find_metadata(call, served->catalog, &shelf);
	const char *value = err ? NULL :
				  note_find(served->catalog, shelf,
					    call_string(call, "key"));

	if (!err && !value)
		err = fail(&call->error, -ENOENT, "'%s' is not set",
			   call_string(call, "key"));
	json_set_string(call->result, "value", value);
	call_finish(call, err);
}

static void list_metadata(struct call *call, void *context)
{
	const struct served *served = context;
	json_object *pairs = json_object_new_object();
	struct shelf shelf;
	const int err = find_metadata(call, served->catalog, &shelf);
	const struct note *note = err ? NULL :
					note_next(served->catalog, shelf,
						  call_string(call, "after"));

	for (size_t rows = 0, bytes = 0;
	     note && rows < PAGE_ROWS && bytes < PAGE_BYTES; rows++) {
		json_set_string(pairs, note->key, note->value);
		bytes += strlen(note->key) + strlen(note->value);
		note = note_next(served->catalog, shelf, note->key);
	}
	json_set(call->result, "metadata", pairs);
	json_set_bool(call->result, "more", note);
	call_finish(call, err);
}

static void set_metadata(struct call *call, void *context)
{
	const struct served *served = context;

	metadata_set(served->catalog, call_spec(call), call_string(call, "key"),
		     call_string(call, "value"), &call->error, call_done, call);
}

/* With none of the three, it is all that is set globally. */
static int find_place(struct call *call, struct catalog *catalog,
		      struct config_place *place)
{
	const struct image_info *info;
	int err;

	if (call_string(call, "pool"))
		return config_of_pool_named(catalog, call_string(call, "pool"),
					    place, &call->error);
	if (!call_spec(call))
		return config_of_section(
			call_string(call, "section") ?:
				config_sections[CONFIG_SECTIONS - 1],
			place, &call->error);
	err = catalog_find(catalog, call_spec(call), &info, &call->error);
	if (!err)
		*place = config_of_image(info);
	return err;
}

static const char *source_of(const struct config_value *value)
{
	static const char *const levels[] = {
		[LEVEL_DEFAULT] = "default",
		[LEVEL_POOL] = "pool",
		[LEVEL_IMAGE] = "image",
	};

	return levels[value->level] ?: config_sections[value->section];
}

static void list_options(struct call *call, void *context)
{
	const struct served *served = context;
	struct config_place place;
	const int err = find_place(call, served->catalog, &place);

	for (int id = 0; id < OPTIONS && !err; id++) {
		const struct config_value value =
			config_get(served->catalog, place, id);
		json_object *option = json_object_new_object();

		json_set_string(option, "value", value.text);
		json_set_string(option, "source", source_of(&value));
		json_set(call->result, option_rules[id].name, option);
	}
	call_finish(call, err);
}

static void set_option(struct call *call, void *context)
{
	const struct served *served = context;
	struct config_place place;
	const int err = find_place(call, served->catalog, &place);

	if (err)
		call_finish(call, err);
	else
		config_set(served->catalog, place, call_string(call, "name"),
			   call_string(call, "value"), &call->error, call_done,
			   call);
}

/* Without a value, the two that set remove. */
const struct method config_methods[] = {
	{ "urbd.config.List", list_options,
	  PARAMS({ "spec", PARAM_STRING, false },
		 { "pool", PARAM_STRING, false },
		 { "section", PARAM_STRING, false }) },
	{ "urbd.config.Set", set_option,
	  PARAMS({ "pool", PARAM_STRING, false },
		 { "section", PARAM_STRING, false },
		 { "name", PARAM_STRING, true },
		 { "value", PARAM_STRING, false }) },
	{ "urbd.metadata.Get", get_metadata,
	  PARAMS(SPEC_PARAM, { "key", PARAM_STRING, true }) },
	{ "urbd.metadata.List", list_metadata,
	  PARAMS(SPEC_PARAM, { "after", PARAM_STRING, false }) },
	{ "urbd.metadata.Set", set_metadata,
	  PARAMS(SPEC_PARAM, { "key", PARAM_STRING, true },
		 { "value", PARAM_STRING, false }) },
	{ 0 },
};
