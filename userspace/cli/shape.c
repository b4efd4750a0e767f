// SPDX-License-Identifier: GPL-2.0
#include <math.h>
#include <string.h>
#include <urbd/stripe.h>

#include "base/text.h"
#include "cli/defaults.h"
#include "cli/shape.h"
#include "image/features.h"

int default_shape(const struct args *args, const char *spec,
		  struct shape *shape, struct error *error)
{
	json_object *defaults;
	const int err = defaults_fetch(args, spec, &defaults, error);

	if (err)
		return err;
	shape->order = default_number(defaults, OPTION_ORDER);
	shape->stripe_unit = default_number(defaults, OPTION_STRIPE_UNIT) ?:
				     1ULL << shape->order;
	shape->stripe_count =
		default_number(defaults, OPTION_STRIPE_COUNT) ?: 1;
	shape->features = default_number(defaults, OPTION_FEATURES);
	json_object_put(defaults);
	return 0;
}

struct shape shape_of(json_object *image)
{
	return (struct shape){
		.size = json_get_u64(image, "size"),
		.order = json_get_u64(image, "order"),
		.stripe_unit = json_get_u64(image, "stripe_unit"),
		.stripe_count = json_get_u64(image, "stripe_count"),
		.features =
			json_get_u64(image, "features") & FEATURES_SUPPORTED,
	};
}

void shape_params(json_object *params, const struct shape *shape)
{
	json_set_u64(params, "size", shape->size);
	json_set_u64(params, "order", shape->order);
	json_set_u64(params, "stripe_unit", shape->stripe_unit);
	json_set_u64(params, "stripe_count", shape->stripe_count);
	json_set_u64(params, "features", shape->features);
	json_set_string(params, "data_pool", shape->data_pool);
}

static int read_order(const struct args *args, u64 *order, struct error *error)
{
	u64 bytes = 0, nearest;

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
	/* The default unit gives way to a new object size. */
	if (shape->stripe_unit > 1ULL << shape->order ||
	    (shape->stripe_count == 1 &&
	     (args_value(args, "order") || args_value(args, "object-size"))))
		shape->stripe_unit = 1ULL << shape->order;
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
	u64 features = shape->features;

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

int args_shape(const struct args *args, struct shape *shape,
	       struct error *error)
{
	const char *format = args_value(args, "image-format");
	int err;

	if (format && strcmp(format, "2") != 0)
		return fail(
			error, -EUSAGE,
			"--image-format %s is not supported: images have format 2",
			format);
	shape->data_pool = args_value(args, "data-pool");
	err = read_order(args, &shape->order, error);
	err = err ?: read_striping(args, shape, error);
	return err ?: read_features(args, shape, error);
}
