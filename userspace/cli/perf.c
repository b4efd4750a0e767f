// SPDX-License-Identifier: GPL-2.0
/* urbd perf image. */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/names.h"
#include "cli/output.h"
#include "cli/rates.h"
#include "control/client.h"

/* rbd ends each title and each figure with a space. */
static const char *const titles[METRICS] = {
	"WR ", "RD ", "WR_BYTES ", "RD_BYTES ", "WR_LAT ", "RD_LAT ",
};

static json_object *plain_row(const struct rates *rates, json_object *row)
{
	json_object *cells = json_object_new_object();
	char *text = rate_name(rates, row);

	json_set_string(cells, "name", text);
	free(text);
	for (int metric = 0; metric < METRICS; metric++) {
		text = format_text("%s ", rate_text(row, metric).text);
		json_set_string(cells, metric_keys[metric], text);
		free(text);
	}
	return cells;
}

static void print_rates(const struct rates *rates)
{
	struct column columns[METRICS + 2] = { { .title = "NAME",
						 .key = "name" } };
	json_object *rows = json_object_new_array(), *row;

	for (int metric = 0; metric < METRICS; metric++)
		columns[metric + 1] =
			(struct column){ titles[metric], metric_keys[metric],
					 .title_right = true };
	json_for_each(row, rates->rows)
		json_object_array_add(rows, plain_row(rates, row));
	if (!json_item(rows, 0))
		puts("no image has had any I/O");
	print_table(columns, rows);
	putchar('\n');
	json_object_put(rows);
}

static int read_order(const struct args *args, enum metric *order,
		      struct error *error)
{
	const char *name = args_value(args, "sort-by") ?: metric_keys[0];

	for (*order = 0; *order < METRICS; ++*order) {
		if (setting_is(metric_keys[*order], name))
			return 0;
	}
	return fail(
		error, -EUSAGE,
		"--sort-by takes write-ops, read-ops, write-bytes, read-bytes, write-latency or read-latency, not '%s'",
		name);
}

static int read_iterations(const struct args *args, u64 *count,
			   struct error *error)
{
	*count = wants_json(args) ? 1 : UINT64_MAX;
	if (args_number(args, "iterations", count, error))
		return -EUSAGE;
	if (!*count)
		return fail(error, -EUSAGE, "--iterations must be at least 1");
	if (*count > 1 && wants_json(args))
		return fail(
			error, -EINVAL,
			"JSON and XML hold one iteration: leave --iterations out");
	return 0;
}

/* Takes the first look. *@place is to free(), whatever the result. */
static int start(const struct args *args, struct rates *rates, char **place,
		 struct error *error)
{
	json_object *params;
	int err;

	if (!args->nr_operands && !args_value(args, "pool") &&
	    !args_value(args, "namespace"))
		return rates_look(rates, error);
	err = place_params(args, args->operands[0], &params, error);
	if (err)
		return err;
	rates->place = *place = xstrdup(json_get_string(params, "pool"));
	return client_call("urbd.image.List", params, NULL, error) ?:
		       rates_look(rates, error);
}

static int iostat(const struct args *args, struct error *error)
{
	struct rates rates = { 0 };
	enum metric order;
	char *place = NULL;
	u64 left = 0;
	int err = read_order(args, &order, error);

	err = err ?: read_iterations(args, &left, error);
	err = err ?: start(args, &rates, &place, error);
	for (; left && !err && !fflush(stdout); left--) {
		poll(NULL, 0, RATES_PERIOD_MS);
		err = rates_look(&rates, error);
		if (err)
			break;
		rates_sort(&rates, order);
		if (!print_json(args, rates.rows))
			print_rates(&rates);
	}
	rates_free(&rates);
	free(place);
	return err;
}

static int iotop(const struct args *args, struct error *error)
{
	struct rates rates = { 0 };
	char *place = NULL;
	int err = start(args, &rates, &place, error);

	err = err ?: run_iotop(&rates, error);
	rates_free(&rates);
	free(place);
	return err;
}

/* clang-format off */
const struct command perf_commands[] = {
	{
		.name = "perf image iostat",
		.operands = "[POOL]",
		.max_operands = 1,
		.summary = "Print each busy image's rates, every second",
		.example = "urbd perf image iostat --iterations 3",
		.flags = FLAGS(POOL_FLAGS, FORMAT_FLAGS,
			       FLAG("iterations", 0, "N", "stop after so many"),
			       FLAG("sort-by", 0, "METRIC", "write-ops (the default), read-ops, write-bytes, read-bytes, write-latency or read-latency")),
		.run = iostat,
	},
	{
		.name = "perf image iotop",
		.operands = "[POOL]",
		.max_operands = 1,
		.summary = "Show them on the whole screen; < and > sort, q quits",
		.example = "urbd perf image iotop",
		.flags = FLAGS(POOL_FLAGS),
		.run = iotop,
	},
	{ 0 },
};
/* clang-format on */
