/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The devices of one store, the slowest first. All but the main one are
 * optional, hold only metadata, and are called sides.
 */
#ifndef STORE_PLACE_H
#define STORE_PLACE_H

enum place {
	PLACE_MAIN,
	PLACE_DB, /* RocksDB's files */
	PLACE_WAL, /* the logs */
	PLACES,
};

#define for_each_side(place) \
	for (enum place place = PLACE_DB; place < PLACES; place++)

/* A side's is also the name of its flag. */
static inline const char *place_name(enum place place)
{
	return place == PLACE_WAL ? "wal" : place == PLACE_DB ? "db" : "main";
}

#endif
