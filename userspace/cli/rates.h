/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What images' clients do in a second, from one look at the daemon to the next.
 */
#ifndef CLI_RATES_H
#define CLI_RATES_H

#include "base/text.h"
#include "control/message.h"

#define RATES_PERIOD_MS 1000

/* In the order of rbd's columns. */
enum metric {
	METRIC_WRITE_OPS,
	METRIC_READ_OPS,
	METRIC_WRITE_BYTES,
	METRIC_READ_BYTES,
	METRIC_WRITE_LATENCY,
	METRIC_READ_LATENCY,
	METRICS,
};

/* Their keys in a row, beside "pool", "pool_namespace" and "image". */
extern const char *const metric_keys[METRICS];

/* Starts zeroed but for @place. */
struct rates {
	const char *place; /* pool[/namespace], or NULL for all */
	/* The images that have been busy since the first look. */
	json_object *rows;

	/* Private. */
	json_object *counts; /* by image */
	u64 when;
};

/* The first look gives no rows. */
int rates_look(struct rates *rates, struct error *error);
/* The largest first. */
void rates_sort(struct rates *rates, enum metric metric);
void rates_free(struct rates *rates);

/* Such as "1.20k/s", "4 MiB/s" or "85.10 us". */
struct rate_text {
	char text[32];
};

struct rate_text rate_text(json_object *row, enum metric metric);
/* With its pool if there may be several, to free(). */
char *rate_name(const struct rates *rates, json_object *row);

/* Runs until the user quits. */
int run_iotop(struct rates *rates, struct error *error);

#endif
