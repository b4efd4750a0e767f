/* SPDX-License-Identifier: GPL-2.0 */
/* The size, layout and features of a new image. */
#ifndef CLI_SHAPE_H
#define CLI_SHAPE_H

#include "cli/command.h"
#include "control/message.h"

struct shape {
	u64 size;
	u64 order;
	u64 stripe_unit;
	u64 stripe_count;
	u64 features;
	const char *data_pool; /* or NULL */
};

/* clang-format off */
#define SHAPE_FLAGS \
	FLAG("object-size", 0, "SIZE", "from 4K to 32M"), \
	FLAG("order", 0, "N", "the object size as a power of two"), \
	FLAG("stripe-unit", 0, "SIZE", "at least 512; divides the object size"), \
	FLAG("stripe-count", 0, "N", "how many objects a stripe crosses"), \
	FLAG("image-feature", 0, "LIST", "features in place of the defaults", .repeats = true), \
	FLAG("image-shared", 0, NULL, "allow many writers at once"), \
	FLAG("data-pool", 0, "NAME", "keep the data on this pool's stores"), \
	FLAG("image-format", 0, "2", NULL), \
	FLAG("new-format", 0, NULL, NULL), \
	UNSUPPORTED("journal-object-size", "SIZE"), \
	UNSUPPORTED("journal-pool", "NAME"), \
	UNSUPPORTED("journal-splay-width", "N"), \
	UNSUPPORTED("mirror-image-mode", "MODE")
/* clang-format on */

/* As the options have it for a new image called @spec. */
int default_shape(const struct args *args, const char *spec,
		  struct shape *shape, struct error *error);
/* From the result of urbd.image.Get. */
struct shape shape_of(json_object *image);

/* Changes @shape as SHAPE_FLAGS ask. */
int args_shape(const struct args *args, struct shape *shape,
	       struct error *error);

void shape_params(json_object *params, const struct shape *shape);

#endif
