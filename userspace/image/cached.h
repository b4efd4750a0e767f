/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The Ceph images that have a persistent cache (cache/cache.h), under the rules
 * of image/catalog.h. Each cache's journal is a thick stage, whose note tells
 * which image it is for. It outlives that image's proxies.
 */
#ifndef IMAGE_CACHED_H
#define IMAGE_CACHED_H

#include "cache/cache.h"
#include "image/catalog.h"

/* Each takes a client of the cluster while it is used. */
#define CACHED_MAX_IMAGES 64

/* It lasts until the thread next runs its events. */
struct cached {
	struct cache_host host;
	json_object *whereabouts; /* see image/proxy.h */
	struct cache *cache; /* NULL while it is being made or removed */
};

/* The first after @previous, or with NULL the first of all. */
const struct cached *cached_next(const struct catalog *catalog,
				 const struct cached *previous);
/* The one for the remote that has @identity, or NULL. */
const struct cached *cached_find(const struct catalog *catalog,
				 const char *identity);

/* Takes over @whereabouts. */
void cached_add(struct catalog *catalog, json_object *whereabouts, u64 size,
		struct error *error, store_done_fn *done, void *arg);
/*
 * With all that it holds. Unless its cache is unused, the image must have no
 * proxy. It is still found after @done, until it has let go of the cluster.
 */
void cached_remove(const struct cached *cached, struct error *error,
		   store_done_fn *done, void *arg);

/* Divides @bytes of memory among the caches. Gives what they may then take. */
u64 caches_share_memory(struct catalog *catalog, u64 bytes);

/* For a stage with a NOTE_CACHE, when the catalog is loaded. */
void cached_load(struct image *journal);
void caches_start(struct catalog *catalog);
/* As cache_stop(). */
bool caches_stop(struct catalog *catalog);
/* For catalog_close(). */
void caches_close(struct catalog *catalog);

#endif
