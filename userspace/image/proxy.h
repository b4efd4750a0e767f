/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Proxies: images of the catalog that stand for images in Ceph, under the rules
 * of image/catalog.h. A device is bound to a proxy's UUID as to any other, so a
 * migration can turn one kind of image into the other while it stays mapped.
 *
 * A proxy is a stage with a note that outlives a restart. It is removed when
 * nobody has it open. While it is being migrated it is listed, and stays.
 */
#ifndef IMAGE_PROXY_H
#define IMAGE_PROXY_H

#include "base/json.h"
#include "image/catalog.h"
#include "image/stage.h"
#include "remote/tether.h"
#include "remote/whereabouts.h"

struct cache;

/* Of its NOTE_REMOTE, which holds a whereabouts. */
#define PROXY_KEY "proxy"
/* In its place once the image has been migrated here: the source's identity. */
#define ORIGIN_KEY "origin"

/* Open @info from within this, or the proxy may go at once. */
typedef void proxy_done_fn(void *arg, int err, const struct image_info *info);

/* Finds or makes the proxy of a ceph: spec in its full form. */
void proxy_get(struct catalog *catalog, const char *address,
	       const char *connection, struct error *error, proxy_done_fn *done,
	       void *arg);

/* The proxy of the remote that has @identity, or NULL. */
const struct image_info *proxy_find(const struct catalog *catalog,
				    const char *identity);

/* The ceph: spec that @info stands for, or NULL if it is no proxy. */
const char *proxy_address(const struct image_info *info);
json_object *proxy_whereabouts(const struct image_info *info);
bool proxy_is_snapshot(const struct image_info *info);

/* These are for the image's cache: see image/cached.h. @cache may be NULL. */
void proxy_use_cache(const struct image_info *info, struct cache *cache);
struct tether *proxy_tether(const struct image_info *info);
void proxy_follow_size(const struct image_info *info, u64 size);

/* None is removed before this: devices must first have taken theirs back. */
void proxies_start(struct catalog *catalog);

/* For an image that has just gained, or lost, its note. Nothing in flight. */
void proxy_attach(struct image *image);
void proxy_detach(struct image *image);
/* Removes it soon if nothing keeps it. */
void proxy_review(struct image *image);

/* For catalog_close(). Their remotes close in the background. */
void proxies_close(struct catalog *catalog);

#endif
