/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What other methods need of persistent caches. Only the I/O thread may call.
 */
#ifndef CONTROL_CACHE_METHODS_H
#define CONTROL_CACHE_METHODS_H

#include "control/errand.h"
#include "image/cached.h"

extern const struct method cache_methods[];

/* A row of `urbd persistent-cache ls`. @cached must have its cache. */
json_object *describe_cache(const struct cached *cached);

/* A step: @then follows once the cluster has what the image's cache holds. */
void errand_flush_cache(struct errand *errand, const char *identity,
			errand_fn *then);

#endif
