// SPDX-License-Identifier: GPL-2.0
/* The commands for object maps. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/checksum.h"
#include "cli/image.h"
#include "cli/listing.h"
#include "cli/output.h"
#include "control/client.h"
#include "image/map_format.h"

struct map {
	u64 objects;
	u8 *states;
	size_t bytes;
	size_t filled;
};

static u8 digit_value(char digit)
{
	return (digit <= '9' ? digit - '0' : digit - 'a' + 10) & 15;
}

static void add_page(struct map *map, json_object *page)
{
	const char *text = json_get_string(page, "states") ?: "";

	if (!map->states) {
		map->objects = json_get_u64(page, "objects");
		map->bytes = DIV_ROUND_UP(map->objects, MAP_STATES_PER_BYTE);
		map->states = xzalloc(map->bytes + 1);
	}
	for (; text[0] && text[1] && map->filled < map->bytes; text += 2)
		map->states[map->filled++] =
			digit_value(text[0]) << 4 | digit_value(text[1]);
}

static int fetch_map(const struct args *args, struct map *map,
		     struct error *error)
{
	json_object *params, *page = NULL;
	int err;

	do {
		err = spec_params(args, &params, error);
		if (err)
			break;
		json_set_string(params, "ends", json_get_string(page, "ends"));
		json_set_u64(params, "offset", json_get_u64(page, "next"));
		json_object_put(page);
		page = NULL;
		err = client_call("urbd.image.ReadMap", params, &page, error);
		if (!err)
			add_page(map, page);
	} while (json_get(page, "next"));
	json_object_put(page);
	return err;
}

static void write_raw(const struct map *map)
{
	const u32 nr_crcs = DIV_ROUND_UP(map->bytes, MAP_CRC_BYTES);
	const u32 header_length = sizeof(struct map_header) - sizeof(__le32);
	const struct map_header header = {
		.length = cpu_to_le32(header_length),
		.version = 1,
		.oldest_reader = 1,
		.payload_length = cpu_to_le32(sizeof(header.objects)),
		.objects = cpu_to_le64(map->objects),
	};
	const struct map_footer footer = {
		.length = cpu_to_le32(sizeof(footer) - sizeof(footer.length) +
				      nr_crcs * sizeof(__le32)),
		.header_crc =
			cpu_to_le32(crc32c(0, &header.version, header_length)),
		.nr_crcs = cpu_to_le32(nr_crcs),
	};

	fwrite(&header, sizeof(header), 1, stdout);
	fwrite(map->states, 1, map->bytes, stdout);
	fwrite(&footer, sizeof(footer), 1, stdout);
	for (size_t at = 0; at < map->bytes; at += MAP_CRC_BYTES) {
		const __le32 crc = cpu_to_le32(
			crc32c(0, map->states + at,
			       MIN(MAP_CRC_BYTES, map->bytes - at)));

		fwrite(&crc, sizeof(crc), 1, stdout);
	}
}

static void print_states(const struct args *args, const struct map *map)
{
	static const char *const names[] = {
		[OBJECT_NONEXISTENT] = "NONEXISTENT",
		[OBJECT_EXISTS] = "EXISTS",
		[OBJECT_PENDING] = "PENDING",
		[OBJECT_EXISTS_CLEAN] = "EXISTS_CLEAN",
	};
	struct listing listing = {
		.titles = { "Object", "Count", "State" },
		.keys = { "object", "count", "state" },
		.largest = map->objects,
	};

	listing_begin(&listing, args);
	for (u64 first = 0, end = 0; first < map->objects; first = end) {
		const enum object_state state = map_get(map->states, first);

		while (end < map->objects && map_get(map->states, end) == state)
			end++;
		listing_add(&listing, (struct listing_row){ first, end - first,
							    names[state] });
	}
	listing_end(&listing, 0);
}

static int map_dump(const struct args *args, struct error *error)
{
	const bool raw = args_value(args, "raw");
	struct map map = { 0 };
	int err;

	if (raw && args_value(args, "format"))
		return fail(error, -EINVAL, "give --raw or --format, not both");
	if (raw && isatty(STDOUT_FILENO))
		return fail(
			error, -EINVAL,
			"--raw writes binary data: send it to a file or a pipe");
	err = fetch_map(args, &map, error);
	if (!err && raw)
		write_raw(&map);
	else if (!err)
		print_states(args, &map);
	free(map.states);
	return err;
}

static int audit(const struct args *args, bool mend, struct error *error)
{
	json_object *params, *result = NULL;
	int err = spec_params(args, &params, error);
	u64 faults;

	if (err)
		return err;
	json_set_bool(params, "mend", mend);
	err = call_with_progress(
		args, mend ? "Object Map Rebuild" : "Object Map Check",
		"urbd.image.CheckMap", params, &result, error);
	faults = json_get_u64(result, "faults");
	if (faults && mend)
		printf("put %llu object%s back in the map\n", faults,
		       faults == 1 ? "" : "s");
	else if (faults)
		err = fail(
			error, -EUCLEAN,
			"the map lacks %llu object%s, one at offset %llu: run 'urbd object-map rebuild'",
			faults, faults == 1 ? "" : "s",
			json_get_u64(result, "first_fault"));
	json_object_put(result);
	return err;
}

static int map_check(const struct args *args, struct error *error)
{
	return audit(args, false, error);
}

static int map_rebuild(const struct args *args, struct error *error)
{
	return audit(args, true, error);
}

const struct command map_commands[] = {
	{
		.name = "object-map dump",
		.operands = "SPEC",
		.max_operands = 1,
		.summary = "Show the state of each object",
		.example = "urbd object-map dump disk",
		.flags = FLAGS(
			IMAGE_FLAGS, SNAP_FLAG,
			FLAG("raw", 0, NULL, "write the map as Ceph keeps it"),
			FORMAT_FLAGS),
		.run = map_dump,
	},
	{
		.name = "object-map check",
		.operands = "SPEC",
		.max_operands = 1,
		.summary = "Compare the object map with the index",
		.example = "urbd object-map check disk",
		.flags = FLAGS(IMAGE_FLAGS, SNAP_FLAG, PROGRESS_FLAG),
		.run = map_check,
	},
	{
		.name = "object-map rebuild",
		.operands = "SPEC",
		.max_operands = 1,
		.summary = "Mend the object map from the index",
		.example = "urbd object-map rebuild disk",
		.flags = FLAGS(IMAGE_FLAGS, SNAP_FLAG, PROGRESS_FLAG),
		.run = map_rebuild,
	},
	{ 0 },
};
