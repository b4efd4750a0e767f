// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <urbd/stripe.h>

#include "base/checksum.h"
#include "base/text.h"
#include "image/features.h"
#include "image/options.h"

#define TEXT_MAX_BYTES 1024

/* clang-format off */
#define CHOICES(...) TYPE_CHOICE, .choices = (const char *const[]){ __VA_ARGS__, NULL }

#define QOS_RULES(measure, word) \
	[QOS_OPTION(measure, QOS_LIMIT)] = \
		{ "rbd_qos_" word "_limit", "0", TYPE_COUNT, .nearest = LEVEL_IMAGE }, \
	[QOS_OPTION(measure, QOS_BURST)] = \
		{ "rbd_qos_" word "_burst", "0", TYPE_COUNT, .nearest = LEVEL_IMAGE }, \
	[QOS_OPTION(measure, QOS_BURST_SECONDS)] = \
		{ "rbd_qos_" word "_burst_seconds", "1", TYPE_COUNT, LEVEL_IMAGE, .least = 1 }

const struct option_rule option_rules[OPTIONS] = {
	[OPTION_CLONE_FORMAT] = {
		"rbd_default_clone_format", "auto", CHOICES("auto", "1", "2"),
		.nearest = LEVEL_POOL, .for_commands = true,
	},
	[OPTION_CSUM_TYPE] = {
		"csum_type", "xxh3", TYPE_CHOICE, .choices = csum_type_names,
		.nearest = LEVEL_POOL,
	},
	[OPTION_FEATURES] = {
		"rbd_default_features", "61", TYPE_FEATURES,
		.nearest = LEVEL_POOL, .for_commands = true,
	},
	[OPTION_IGNORE_CEPH_FLAGS] = {
		"urbd_ignore_ceph_flags", "false", TYPE_BOOL,
		.nearest = LEVEL_GLOBAL,
	},
	[OPTION_MAP_OPTIONS] = {
		"rbd_default_map_options", "", TYPE_TEXT,
		.nearest = LEVEL_IMAGE, .for_commands = true,
	},
	[OPTION_ORDER] = {
		"rbd_default_order", "22", TYPE_COUNT,
		.nearest = LEVEL_POOL, .for_commands = true,
		.least = URBD_MIN_ORDER, .most = URBD_MAX_ORDER,
	},
	[OPTION_PARENT_TO_TRASH] = {
		"rbd_move_parent_to_trash_on_remove", "false", TYPE_BOOL,
		.nearest = LEVEL_POOL, .for_commands = true,
	},
	[OPTION_QUIESCE_MODE] = {
		"rbd_default_snapshot_quiesce_mode", "required",
		CHOICES("required", "ignore-error", "skip"),
		.nearest = LEVEL_IMAGE, .for_commands = true,
	},
	[OPTION_STRIPE_COUNT] = {
		"rbd_default_stripe_count", "0", TYPE_COUNT,
		.nearest = LEVEL_POOL, .for_commands = true, .most = UINT32_MAX,
	},
	[OPTION_STRIPE_UNIT] = {
		"rbd_default_stripe_unit", "0", TYPE_SIZE,
		.nearest = LEVEL_POOL, .for_commands = true,
		.most = 1ULL << URBD_MAX_ORDER,
	},
	[OPTION_TO_TRASH] = {
		"rbd_move_to_trash_on_remove", "false", TYPE_BOOL,
		.nearest = LEVEL_POOL, .for_commands = true,
	},
	[OPTION_TRASH_SECONDS] = {
		"rbd_move_to_trash_on_remove_expire_seconds", "0", TYPE_COUNT,
		.nearest = LEVEL_POOL, .for_commands = true, .most = UINT32_MAX,
	},
	QOS_RULES(QOS_OPS, "iops"),
	QOS_RULES(QOS_BYTES, "bps"),
	QOS_RULES(QOS_READ_OPS, "read_iops"),
	QOS_RULES(QOS_READ_BYTES, "read_bps"),
	QOS_RULES(QOS_WRITE_OPS, "write_iops"),
	QOS_RULES(QOS_WRITE_BYTES, "write_bps"),
};
/* clang-format on */

int option_find(const char *name, struct error *error)
{
	struct guess guess = { .typed = name };

	for (int id = 0; id < OPTIONS; id++) {
		if (setting_is(option_rules[id].name, name))
			return id;
		guess_offer(&guess, option_rules[id].name);
	}
	if (guess_is_near(&guess))
		return fail(error, -EINVAL,
			    "urbd has no option '%s': did you mean %s?", name,
			    guess.best);
	return fail(
		error, -EINVAL,
		"urbd has no option '%s': 'urbd config pool list rbd' shows those that have an effect",
		name);
}

/* Of the suffixes that parse_size() takes, those without an i are decimal. */
static int parse_count(const char *text, u64 *value, struct error *error)
{
	static const char letters[] = "KMGTPE";
	const size_t digits = strspn(text, " 0123456789.");
	const char *letter =
		text[digits] ? strchr(letters, toupper((u8)text[digits])) :
			       NULL;
	char *number;
	u64 unit = 1;
	int err;

	if (parse_size(text, 1, value, error) || (!letter && strchr(text, '.')))
		return fail(error, -EINVAL, "'%s' is not a whole number", text);
	if (!letter || toupper((u8)text[digits + 1]) == 'I')
		return 0;
	for (const char *each = letters; each <= letter; each++)
		unit *= 1000;
	number = format_text("%.*s", (int)digits, text);
	err = parse_size(number, unit, value, error);
	free(number);
	return err;
}

static int parse_features(const char *text, u64 *value, struct error *error)
{
	const int err = isdigit((u8)*text) ? parse_number(text, value, error) :
					     features_parse(text, value, error);

	return err ?: features_check(*value, error);
}

static int parse_typed(const struct option_rule *rule, const char *text,
		       u64 *value, struct error *error)
{
	switch (rule->type) {
	case TYPE_COUNT:
		return parse_count(text, value, error);
	case TYPE_SIZE:
		return parse_size(text, 1, value, error);
	case TYPE_BOOL:
		return parse_bool(text, value, error);
	case TYPE_CHOICE:
		return parse_choice(rule->choices, text, value, error);
	case TYPE_FEATURES:
		return parse_features(text, value, error);
	default:
		*value = 0;
		return 0;
	}
}

int option_parse(enum option_id id, const char *text, u64 *value,
		 struct error *error)
{
	const struct option_rule *rule = &option_rules[id];
	struct error why;

	if (strlen(text) > TEXT_MAX_BYTES)
		return fail(error, -EINVAL, "%s holds at most %d bytes",
			    rule->name, TEXT_MAX_BYTES);
	if (parse_typed(rule, text, value, &why))
		return fail(error, -EINVAL, "%s: %s", rule->name, why.text);
	if (*value < rule->least)
		return fail(error, -EINVAL, "%s must be at least %llu",
			    rule->name, rule->least);
	if (rule->most && *value > rule->most)
		return fail(error, -EINVAL, "%s must be at most %llu",
			    rule->name, rule->most);
	return 0;
}

char *option_normal(enum option_id id, const char *text)
{
	const struct option_rule *rule = &option_rules[id];
	struct error error;
	u64 value = 0;

	if (rule->type == TYPE_TEXT || option_parse(id, text, &value, &error))
		return xstrdup(text);
	if (rule->type == TYPE_CHOICE)
		return xstrdup(rule->choices[value]);
	if (rule->type == TYPE_BOOL)
		return xstrdup(value ? "true" : "false");
	return format_text("%llu", value);
}
