// SPDX-License-Identifier: GPL-2.0
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <urbd/stripe.h>

#include "base/text.h"
#include "cli/image.h"
#include "control/client.h"
#include "image/features.h"

#define DEFAULT_ORDER 22

struct shape {
	u64 size;
	u64 order;
	u64 stripe_unit;
	u64 stripe_count;
	u64 features;
};

static int read_order(const struct args *args, u64 *order, struct error *error)
{
	u64 bytes = 0, nearest;

	*order = DEFAULT_ORDER;
	if (args_number(args, "order", order, error) ||
	    args_size(args, "object-size", 1, &bytes, error))
		return -EUSAGE;
	if (*order < URBD_MIN_ORDER || *order > URBD_MAX_ORDER)
		return fail(error, -EUSAGE, "--order must be from %d to %d",
			    URBD_MIN_ORDER, URBD_MAX_ORDER);
	if (!args_value(args, "object-size"))
		return 0;
	/* As in rbd, the nearest power of two. */
	nearest = lround(log2((double)MAX(bytes, 1)));
	if (args_value(args, "order") && nearest != *order)
		return fail(
			error, -EINVAL,
			"--order and --object-size disagree: give one of them");
	if (nearest < URBD_MIN_ORDER || nearest > URBD_MAX_ORDER)
		return fail(
			error, -EDOM,
			"the object size must be between 4K and 32M, not %s",
			size_text(bytes).text);
	if (bytes != 1ULL << nearest)
		report(REPORT_WARNING,
		       "the object size is rounded to a power of two, %s",
		       size_text(1ULL << nearest).text);
	*order = nearest;
	return 0;
}

static int read_striping(const struct args *args, struct shape *shape,
			 struct error *error)
{
	shape->stripe_unit = 1ULL << shape->order;
	shape->stripe_count = 1;
	if (args_size(args, "stripe-unit", 1, &shape->stripe_unit, error) ||
	    args_number(args, "stripe-count", &shape->stripe_count, error))
		return -EUSAGE;
	if (!args_value(args, "stripe-unit") !=
	    !args_value(args, "stripe-count"))
		return fail(
			error, -EINVAL,
			"give both --stripe-unit and --stripe-count, or neither");
	return 0;
}

static int read_features(const struct args *args, struct shape *shape,
			 struct error *error)
{
	const char *list = args_value(args, "image-feature");
	u64 features = FEATURES_DEFAULT;

	if (list && features_parse(list, &features, error))
		return -EUSAGE;
	if (features & (FEATURE_OBJECT_MAP | FEATURE_FAST_DIFF))
		features |= FEATURE_OBJECT_MAP | FEATURE_FAST_DIFF;
	if (args_value(args, "image-shared"))
		features &= ~FEATURES_SINGLE_WRITER;
	features &= ~FEATURE_STRIPING;
	if (shape->stripe_count != 1 ||
	    shape->stripe_unit != 1ULL << shape->order)
		features |= FEATURE_STRIPING;
	shape->features = features;
	return 0;
}

static int read_shape(const struct args *args, struct shape *shape,
		      struct error *error)
{
	const char *format = args_value(args, "image-format");
	int err;

	if (format && strcmp(format, "2") != 0)
		return fail(
			error, -EUSAGE,
			"--image-format %s is not supported: images have format 2",
			format);
	err = read_order(args, &shape->order, error);
	err = err ?: read_striping(args, shape, error);
	err = err ?: read_features(args, shape, error);
	return err ?: args_image_size(args, &shape->size, error);
}

static int create(const struct args *args, struct error *error)
{
	struct shape shape = { 0 };
	json_object *params;
	int err = read_shape(args, &shape, error);

	err = err ?: spec_params(args, &params, error);
	if (err)
		return err;
	json_set_u64(params, "size", shape.size);
	json_set_u64(params, "order", shape.order);
	json_set_u64(params, "stripe_unit", shape.stripe_unit);
	json_set_u64(params, "stripe_count", shape.stripe_count);
	json_set_u64(params, "features", shape.features);
	return client_call("urbd.image.Create", params, NULL, error);
}

#define UNSUPPORTED(name, value) FLAG(name, 0, value, NULL, .unsupported = true)

/* clang-format off */
const struct command create_commands[] = {
	{
		.name = "create",
		.operands = "SPEC",
		.max_operands = 1,
		.summary = "Create an empty image",
		.example = "urbd create disk --size 10G",
		.flags = FLAGS(
			IMAGE_FLAGS,
			SIZE_FLAG,
			FLAG("object-size", 0, "SIZE", "from 4K to 32M (default: 4M)"),
			FLAG("order", 0, "N", "the object size as a power of two"),
			FLAG("stripe-unit", 0, "SIZE", "at least 512; divides the object size"),
			FLAG("stripe-count", 0, "N", "how many objects a stripe crosses"),
			FLAG("image-feature", 0, "LIST", "features in place of the defaults",
			     .repeats = true),
			FLAG("image-shared", 0, NULL, "allow many writers at once"),
			FLAG("image-format", 0, "2", NULL),
			FLAG("new-format", 0, NULL, NULL),
			FLAG("no-progress", 0, NULL, NULL),
			UNSUPPORTED("data-pool", "NAME"),
			UNSUPPORTED("journal-object-size", "SIZE"),
			UNSUPPORTED("journal-pool", "NAME"),
			UNSUPPORTED("journal-splay-width", "N"),
			UNSUPPORTED("mirror-image-mode", "MODE"),
			UNSUPPORTED("thick-provision", NULL)),
		.run = create,
	},
	{ 0 },
};
/* clang-format on */
