/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Places are where images and groups live: pool[/namespace]. These follow the
 * rules of image/catalog.h.
 */
#ifndef IMAGE_PLACE_H
#define IMAGE_PLACE_H

#include "image/catalog.h"

#define POOL_MAX_NAMESPACES 10000

void catalog_for_each_pool(const struct catalog *catalog,
			   void (*visit)(void *arg, const char *name),
			   void *arg);
/* By name. */
int pool_for_each_namespace(const struct catalog *catalog, const char *pool,
			    void (*visit)(void *arg, const char *name),
			    void *arg, struct error *error);

void namespace_create(struct catalog *catalog, const char *place,
		      struct error *error, store_done_fn *done, void *arg);
/* Removes a pool or a namespace. Gives -EBUSY unless it is empty. */
void place_remove(struct catalog *catalog, const char *place,
		  struct error *error, store_done_fn *done, void *arg);

#endif
