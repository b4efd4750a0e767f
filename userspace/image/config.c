// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "image/config.h"
#include "image/noting.h"

const char *const config_sections[CONFIG_SECTIONS] = { "global", "client",
						       "client.admin" };

struct config_place config_of_pool(u64 pool)
{
	return (struct config_place){ .level = LEVEL_POOL, .pool = pool };
}

struct config_place config_of_image(const struct image_info *info)
{
	return (struct config_place){ .level = LEVEL_IMAGE,
				      .pool = face_of(info)->image->pool,
				      .uuid = info->uuid };
}

int config_of_section(const char *name, struct config_place *place,
		      struct error *error)
{
	for (u32 i = 0; i < CONFIG_SECTIONS; i++) {
		*place = (struct config_place){ LEVEL_GLOBAL, .section = i };
		if (!strcmp(name, config_sections[i]))
			return 0;
	}
	return fail(
		error, -EINVAL,
		"options for '%s' would do nothing: use global, client or client.admin",
		name);
}

int config_of_pool_named(const struct catalog *catalog, const char *name,
			 struct config_place *place, struct error *error)
{
	const struct pool *pool;
	const int err = catalog_pool(catalog, name, "", &pool, error);

	if (!err)
		*place = config_of_pool(pool->id);
	return err;
}

struct slot {
	struct shelf shelf;
	char key[96];
};

static struct slot slot_of(struct config_place place, enum option_id id)
{
	const char *name = option_rules[id].name;
	struct slot slot;

	if (place.level == LEVEL_IMAGE) {
		slot.shelf = image_shelf(place.uuid, NOTE_METADATA);
		snprintf(slot.key, sizeof(slot.key), CONFIG_PREFIX "%s", name);
	} else if (place.level == LEVEL_POOL) {
		slot.shelf = pool_shelf(place.pool, NOTE_CONFIG);
		snprintf(slot.key, sizeof(slot.key), "%s", name);
	} else {
		slot.shelf = catalog_shelf(NOTE_CONFIG);
		snprintf(slot.key, sizeof(slot.key), "%s/%s",
			 config_sections[place.section], name);
	}
	return slot;
}

static struct config_place farther(struct config_place place)
{
	if (place.level == LEVEL_GLOBAL && place.section) {
		place.section--;
	} else {
		place.level--;
		place.section = CONFIG_SECTIONS - 1;
	}
	return place;
}

/* A text that is not valid came with an import, and is passed over. */
struct config_value config_get(const struct catalog *catalog,
			       struct config_place place, enum option_id id)
{
	const struct option_rule *rule = &option_rules[id];
	struct config_value value;
	struct error error;

	for (; place.level != LEVEL_DEFAULT; place = farther(place)) {
		const struct slot slot = slot_of(place, id);

		value = (struct config_value){
			.text = note_find(catalog, slot.shelf, slot.key),
			.level = place.level,
			.section = place.section,
		};
		if (value.text && place.level <= rule->nearest &&
		    !option_parse(id, value.text, &value.number, &error))
			return value;
	}
	value = (struct config_value){ .text = rule->initial };
	option_parse(id, value.text, &value.number, &error);
	return value;
}

/* What the options mean for an image in use. */
struct effects {
	struct limits limits;
	u8 csum_type;
};

static struct effects effects_at(const struct catalog *catalog,
				 struct config_place place)
{
	struct effects effects;

	for (u32 measure = 0; measure < QOS_MEASURES; measure++) {
		for (u32 part = 0; part < QOS_PARTS; part++)
			effects.limits.values[measure][part] =
				config_get(catalog, place,
					   QOS_OPTION(measure, part))
					.number;
	}
	effects.csum_type = config_get(catalog, place, OPTION_CSUM_TYPE).number;
	return effects;
}

static void impose(struct image *image, const struct effects *effects)
{
	traffic_limit(image, &effects->limits);
	image->csum_type = effects->csum_type;
}

static bool has_own_options(const struct image *image)
{
	return note_count(image->catalog,
			  image_shelf(image->head.info.uuid, NOTE_METADATA),
			  CONFIG_PREFIX);
}

/* This holds up all I/O, so images share what is looked up for their pool. */
static void follow_everywhere(struct catalog *catalog)
{
	const struct image *sample = NULL;
	struct effects shared;

	for (size_t i = 0; i < catalog->by_uuid.count; i++) {
		struct image *image = catalog->by_uuid.items[i];

		if (!image->configured || has_own_options(image)) {
			image_follow_config(image);
			continue;
		}
		if (!sample || sample->pool != image->pool)
			shared = effects_at(catalog,
					    config_of_pool(image->pool));
		sample = image;
		impose(image, &shared);
	}
}

static void edited(struct change *change, int err)
{
	const struct noting *edit = container_of(change, struct noting, change);

	if (!change->image)
		follow_everywhere(change->catalog);
	else if (metadata_is_option(edit->key))
		image_follow_config(change->image);
	change_finish(change, err);
}

static void start_shared(struct change *change)
{
	noting_commit(container_of(change, struct noting, change), edited);
}

void config_set(struct catalog *catalog, struct config_place place,
		const char *name, const char *text, struct error *error,
		store_done_fn *done, void *arg)
{
	const int id = option_check(place.level, name, text, error);
	const struct slot slot = slot_of(place, MAX(id, 0));
	/* Ceph's monitors rewrite what they keep, and librbd does not. */
	char *normal = id >= 0 && text && place.level == LEVEL_GLOBAL ?
			       option_normal(id, text) :
			       NULL;
	struct noting *edit = noting_new(start_shared, slot.shelf, slot.key,
					 normal ?: text, error, done, arg);

	free(normal);
	edit->change.refusal = MIN(id, 0);
	change_submit_shared(catalog, &edit->change);
}

static int check_metadata(const struct noting *edit)
{
	struct error *error = edit->change.error;

	if (!*edit->key)
		return fail(error, -EINVAL, "the key is empty");
	if (!edit->value)
		return 0;
	if (strlen(edit->value) > METADATA_MAX_VALUE)
		return fail(error, -EFBIG, "a value holds at most %s",
			    size_text(METADATA_MAX_VALUE).text);
	if (edit->change.image->is_stage)
		return 0;
	return metadata_check_option(edit->key, edit->value, error);
}

static void start_on_image(struct change *change)
{
	struct noting *edit = container_of(change, struct noting, change);

	if (!change_held_up(change, NULL,
			    change_check_image(change) ?: check_metadata(edit)))
		noting_commit(edit, edited);
}

void metadata_set(struct catalog *catalog, const char *spec, const char *key,
		  const char *value, struct error *error, store_done_fn *done,
		  void *arg)
{
	const struct shelf shelf = { NOTES_OF_IMAGE, 0, NOTE_METADATA };
	struct noting *edit =
		noting_new(start_on_image, shelf, key, value, error, done, arg);

	change_submit(catalog, spec, &edit->change);
}

int metadata_check_room(const struct catalog *catalog,
			const struct image *image, struct error *error)
{
	const struct note *note;
	u64 bytes = catalog->notes.bytes;

	for_each_note(note, catalog,
		      image_shelf(image->head.info.uuid, NOTE_METADATA))
		bytes += note_bytes(container_of(note, struct kept_note, note));
	if (bytes == catalog->notes.bytes || bytes <= NOTES_MAX_BYTES)
		return 0;
	return fail(
		error, -EDQUOT,
		"with a copy of the metadata of '%s', there would be more than %s in all: remove some",
		image->spec, size_text(NOTES_MAX_BYTES).text);
}

void metadata_copy(struct change *change, struct txn *txn,
		   const struct image *from)
{
	const struct shelf to =
		image_shelf(change->image->head.info.uuid, NOTE_METADATA);
	const struct note *note;

	for_each_note(note, change->catalog,
		      image_shelf(from->head.info.uuid, NOTE_METADATA))
		change_set_note(change, txn, to, note->key, note->value);
}

static void apply(struct image *image)
{
	const struct effects effects =
		effects_at(image->catalog, config_of_image(&image->head.info));

	impose(image, &effects);
}

void image_configure(struct image *image)
{
	if (!image->configured)
		apply(image);
	image->configured = true;
}

void image_follow_config(struct image *image)
{
	if (image->configured)
		apply(image);
}
