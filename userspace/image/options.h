/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The options of `urbd config`. Each is declared once, in the table in
 * options.c, and has an effect. Any thread may call.
 */
#ifndef IMAGE_OPTIONS_H
#define IMAGE_OPTIONS_H

#include "base/report.h"

/* From the farthest to the nearest, which wins. */
enum config_level {
	LEVEL_DEFAULT,
	LEVEL_GLOBAL,
	LEVEL_POOL,
	LEVEL_IMAGE,
};

/* What a limit counts. Each has QOS_PARTS options in a row. */
enum qos_measure {
	QOS_OPS,
	QOS_BYTES,
	QOS_READ_OPS,
	QOS_READ_BYTES,
	QOS_WRITE_OPS,
	QOS_WRITE_BYTES,
	QOS_MEASURES,
};

enum qos_part {
	QOS_LIMIT,
	QOS_BURST,
	QOS_BURST_SECONDS,
	QOS_PARTS,
};

/* These numbers are not stored. */
enum option_id {
	OPTION_CLONE_FORMAT, /* 0 for auto */
	OPTION_CSUM_TYPE, /* enum csum_type */
	OPTION_FEATURES,
	OPTION_IGNORE_CEPH_FLAGS,
	OPTION_MAP_OPTIONS,
	OPTION_ORDER,
	OPTION_PARENT_TO_TRASH,
	OPTION_QUIESCE_MODE, /* enum quiesce_mode */
	OPTION_STRIPE_COUNT, /* 0 for none */
	OPTION_STRIPE_UNIT, /* 0 for the object size */
	OPTION_TO_TRASH,
	OPTION_TRASH_SECONDS,
	OPTION_QOS,
	OPTIONS = OPTION_QOS + QOS_MEASURES * QOS_PARTS,
};

#define QOS_OPTION(measure, part) (OPTION_QOS + QOS_PARTS * (measure) + (part))

enum quiesce_mode {
	QUIESCE_REQUIRED,
	QUIESCE_IGNORE_ERROR,
	QUIESCE_SKIP,
};

enum option_type {
	TYPE_COUNT, /* as in Ceph, 10K is 10,000 and 10Ki is 10,240 */
	TYPE_SIZE, /* 10K is 10,240 */
	TYPE_BOOL,
	TYPE_CHOICE, /* its value is the place in @choices */
	TYPE_FEATURES,
	TYPE_TEXT, /* it has no value but its text */
};

struct option_rule {
	const char *name;
	const char *initial;
	enum option_type type;
	enum config_level nearest; /* where it can still be set */
	/* Commands apply it, so each also takes it as a flag. */
	bool for_commands;
	u64 least, most; /* @most is 0 for no limit */
	const char *const *choices; /* ends with NULL */
};

extern const struct option_rule option_rules[OPTIONS];

/* Gives its id, or -EINVAL. As in Ceph, dashes may stand for underscores. */
int option_find(const char *name, struct error *error);

/* Gives -EINVAL for a text that the option does not take. */
int option_parse(enum option_id id, const char *text, u64 *value,
		 struct error *error);

/* The one way to write a valid @text, to free(). */
char *option_normal(enum option_id id, const char *text);

#endif
