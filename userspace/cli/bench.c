// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/bench_load.h"
#include "cli/output.h"
#include "front/nbd/protocol.h"

#define MAX_THREADS 4096

struct choice {
	const char *name;
	u32 value;
};

/* The values are the percentage of reads. */
static const struct choice types[] = {
	{ "read", 100 }, { "write", 0 }, { "readwrite", 50 },
	{ "rw", 50 },	 { 0 },
};

static const struct choice patterns[] = {
	[PATTERN_SEQ] = { "seq", PATTERN_SEQ },
	[PATTERN_RAND] = { "rand", PATTERN_RAND },
	[PATTERN_FULL_SEQ] = { "full-seq", PATTERN_FULL_SEQ },
	{ 0 },
};

static const struct choice percentiles[] = {
	{ "min", 0 },	  { "p50", 500 },  { "p90", 900 }, { "p99", 990 },
	{ "p99.9", 999 }, { "max", 1000 }, { 0 },
};

static const struct choice *choose(const struct choice *choices,
				   const char *name)
{
	for (; choices->name; choices++)
		if (!strcasecmp(choices->name, name))
			return choices;
	return NULL;
}

static int parse_type(const struct args *args, struct load *load,
		      struct error *error)
{
	const struct choice *type =
		choose(types, args_value(args, "io-type") ?: "");

	if (!type)
		return fail(error, -EINVAL,
			    "give --io-type read, write or readwrite");
	load->read_percent = type->value;
	if (type->value % 100 == 0 && args_value(args, "rw-mix-read"))
		return fail(error, -EINVAL,
			    "--rw-mix-read needs --io-type readwrite");
	return args_number(args, "rw-mix-read", &load->read_percent, error);
}

static int check_load(const struct load *load, struct error *error)
{
	if (!load->io_size || load->io_size > NBD_MAX_PAYLOAD)
		return fail(error, -EINVAL,
			    "--io-size must be between 1 byte and %s",
			    size_text(NBD_MAX_PAYLOAD).text);
	if (!load->depth || load->depth > MAX_THREADS)
		return fail(error, -EINVAL,
			    "--io-threads must be between 1 and %d",
			    MAX_THREADS);
	if (!load->total)
		return fail(error, -EINVAL, "--io-total must be more than 0");
	if (load->read_percent > 100)
		return fail(error, -EINVAL,
			    "--rw-mix-read must be between 0 and 100");
	return 0;
}

static int parse_load(const struct args *args, struct load *load,
		      struct error *error)
{
	const struct choice *pattern =
		choose(patterns, args_value(args, "io-pattern") ?: "seq");

	if (!pattern)
		return fail(error, -EINVAL,
			    "--io-pattern must be seq, rand or full-seq");
	load->pattern = pattern->value;
	if (parse_type(args, load, error) ||
	    args_size(args, "io-size", 1, &load->io_size, error) ||
	    args_number(args, "io-threads", &load->depth, error) ||
	    args_size(args, "io-total", 1, &load->total, error))
		return -EINVAL;
	return check_load(load, error);
}

static const char *type_name(const struct load *load)
{
	if (load->read_percent % 100)
		return "readwrite";
	return load->read_percent ? "read" : "write";
}

static u64 per_second(u64 count, const struct load_result *result)
{
	return (u64)((double)count * SEC / (double)MAX(result->elapsed, 1));
}

static void show_progress(const struct load *load,
			  const struct load_result *result)
{
	const u64 ops = result->latencies.count;

	fprintf(stderr, "%5llu s  %3llu%%  %10llu ops  %8llu ops/s  %s/s\n",
		result->elapsed / SEC,
		ops * 100 / ((load->total - 1) / load->io_size + 1), ops,
		per_second(ops, result),
		size_text(per_second(ops * load->io_size, result)).text);
}

static json_object *latency_json(const struct latencies *latencies)
{
	json_object *json = json_object_new_object();

	for (const struct choice *p = percentiles; p->name; p++)
		json_set_u64(json, p->name,
			     latencies_percentile(latencies, p->value));
	json_set_u64(json, "mean", latencies->sum / MAX(latencies->count, 1));
	return json;
}

static json_object *result_json(const struct load *load,
				const struct load_result *result)
{
	json_object *json = json_object_new_object();
	const u64 ops = result->latencies.count;

	json_set_string(json, "io_type", type_name(load));
	json_set_u64(json, "io_size", load->io_size);
	json_set_u64(json, "io_threads", load->depth);
	json_set_string(json, "io_pattern", patterns[load->pattern].name);
	json_set_u64(json, "elapsed_ns", result->elapsed);
	json_set_u64(json, "ops", ops);
	json_set_u64(json, "read_ops", result->reads);
	json_set_u64(json, "write_ops", result->writes);
	json_set_u64(json, "bytes", ops * load->io_size);
	json_set_u64(json, "ops_per_sec", per_second(ops, result));
	json_set_u64(json, "bytes_per_sec",
		     per_second(ops * load->io_size, result));
	json_set(json, "latency_ns", latency_json(&result->latencies));
	return json;
}

static void print_rate(const char *prefix, u64 ops, const struct load *load,
		       const struct load_result *result)
{
	printf("%sops: %llu  %sops/sec: %llu  %sbytes/sec: %s/s\n", prefix, ops,
	       prefix, per_second(ops, result), prefix,
	       size_text(per_second(ops * load->io_size, result)).text);
}

static void print_plain(const struct load *load,
			const struct load_result *result)
{
	printf("bench  type %s  io_size %llu  io_threads %llu  bytes %llu  pattern %s\n",
	       type_name(load), load->io_size, load->depth, load->total,
	       patterns[load->pattern].name);
	printf("elapsed: %.2f  ", (double)result->elapsed / SEC);
	print_rate("", result->latencies.count, load, result);
	if (load->read_percent % 100) {
		print_rate("read_", result->reads, load, result);
		print_rate("write_", result->writes, load, result);
	}
	printf("latency (us)");
	for (const struct choice *p = percentiles; p->name; p++)
		printf("  %s: %.1f", p->name,
		       (double)latencies_percentile(&result->latencies,
						    p->value) /
			       USEC);
	putchar('\n');
}

static void print_result(const struct args *args, const struct load *load,
			 const struct load_result *result)
{
	json_object *json = result_json(load, result);

	if (!print_json(args, json))
		print_plain(load, result);
	json_object_put(json);
}

static int bench(const struct args *args, struct error *error)
{
	struct load load = { .io_size = 4 * KiB, .depth = 16, .total = GiB };
	struct load_result *result;
	char *spec;
	int err;

	err = parse_load(args, &load, error);
	if (!err)
		err = args_spec(args, &spec, error);
	if (err)
		return err;
	result = xzalloc(sizeof(*result));
	err = load_run(spec, &load,
		       args_value(args, "no-progress") ? NULL : show_progress,
		       result, error);
	if (!err || err == -EINTR)
		print_result(args, &load, result);
	free(result);
	free(spec);
	return err;
}

const struct command bench_commands[] = {
	{
		.name = "bench",
		.operands = "SPEC",
		.max_operands = 1,
		.summary =
			"Time reads or writes; writes destroy the image's data",
		.example =
			"urbd bench scratch --io-type write --io-pattern rand",
		.flags = FLAGS(
			IMAGE_FLAGS, SNAP_FLAG,
			FLAG("io-type", 0, "TYPE", "read, write or readwrite"),
			FLAG("io-size", 0, "SIZE",
			     "of each request (default 4K)"),
			FLAG("io-threads", 0, "N",
			     "requests in flight (default 16)"),
			FLAG("io-total", 0, "SIZE",
			     "bytes in all (default 1G)"),
			FLAG("io-pattern", 0, "PATTERN",
			     "seq (the default), rand or full-seq"),
			FLAG("rw-mix-read", 0, "PERCENT",
			     "share of reads in readwrite (default 50)"),
			PROGRESS_FLAG, FORMAT_FLAGS),
		.run = bench,
	},
	{ 0 },
};
