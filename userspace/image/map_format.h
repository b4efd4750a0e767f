/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Ceph's encoding of an object map: a header, two bits for each object, and a
 * footer of checksums. Any thread may call.
 */
#ifndef IMAGE_MAP_FORMAT_H
#define IMAGE_MAP_FORMAT_H

#include "base/endian.h"

/* Ceph keeps no map for an image with more. */
#define MAP_MAX_OBJECTS 256000000ULL
#define MAP_STATES_PER_BYTE 4
/* The states have a checksum for each so many bytes. */
#define MAP_CRC_BYTES 4096

enum object_state {
	OBJECT_NONEXISTENT,
	OBJECT_EXISTS, /* and has changed since the last snapshot */
	OBJECT_PENDING, /* never seen here, as a discard is one step */
	OBJECT_EXISTS_CLEAN,
};

static inline u32 map_shift(u64 object)
{
	return 2 * (MAP_STATES_PER_BYTE - 1 - object % MAP_STATES_PER_BYTE);
}

static inline enum object_state map_get(const u8 *states, u64 object)
{
	return states[object / MAP_STATES_PER_BYTE] >> map_shift(object) & 3;
}

static inline void map_set(u8 *states, u64 object, enum object_state state)
{
	u8 *byte = &states[object / MAP_STATES_PER_BYTE];

	*byte = (*byte & ~(3U << map_shift(object))) |
		state << map_shift(object);
}

struct map_header {
	__le32 length; /* of the rest, which is what the footer's crc covers */
	u8 version;
	u8 oldest_reader;
	__le32 payload_length;
	__le64 objects;
} __packed;

/* The checksums follow. All are crc32c with the seed 0. */
struct map_footer {
	__le32 length; /* of the rest, with the checksums */
	__le32 header_crc;
	__le32 nr_crcs;
} __packed;

#endif
