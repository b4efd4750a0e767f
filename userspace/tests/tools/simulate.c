// SPDX-License-Identifier: GPL-2.0
/* Runs the simulator over many seeds, or replays one. */
#include <getopt.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/sim/simulator.h"

#define SECONDS_PER_SEED 120
#define MAX_FAILURES 10

struct plan {
	u64 seed;
	u64 crashes;
	bool verbose;
};

static _Noreturn void usage(void)
{
	fprintf(stderr,
		"usage: %s [--seed FIRST] [--crashes COUNT] [--verbose]\n"
		"Each seed is %d crashes. Without --crashes, one seed runs.\n",
		program_invocation_name, CRASHES_PER_SEED);
	exit(2);
}

static u64 number(const char *text)
{
	char *end;
	const u64 value = strtoull(text, &end, 10);

	if (*text < '0' || *text > '9' || *end)
		usage();
	return value;
}

static struct plan parse(int argc, char **argv)
{
	static const struct option options[] = {
		{ "seed", required_argument, NULL, 's' },
		{ "crashes", required_argument, NULL, 'c' },
		{ "verbose", no_argument, NULL, 'v' },
		{ 0 },
	};
	struct plan plan = { .seed = 1, .crashes = CRASHES_PER_SEED };
	int option;

	while ((option = getopt_long(argc, argv, "", options, NULL)) != -1) {
		if (option == 's')
			plan.seed = number(optarg);
		else if (option == 'c')
			plan.crashes = number(optarg);
		else if (option == 'v')
			plan.verbose = true;
		else
			usage();
	}
	if (optind < argc || !plan.crashes)
		usage();
	return plan;
}

/* In a process of its own, so that any kind of failure gets its seed named. */
static bool passes(u64 seed, bool verbose, struct simulator_totals *totals)
{
	const pid_t child = fork();
	int status;

	if (!child) {
		alarm(SECONDS_PER_SEED);
		simulate(seed, verbose, totals);
		exit(0);
	}
	if (child > 0 && waitpid(child, &status, 0) == child && !status)
		return true;
	fprintf(stderr,
		"seed %llu failed; replay it with: %s --seed %llu --verbose\n",
		seed, program_invocation_name, seed);
	return false;
}

int main(int argc, char **argv)
{
	const struct plan plan = parse(argc, argv);
	const u64 seeds = DIV_ROUND_UP(plan.crashes, CRASHES_PER_SEED);
	struct simulator_totals *totals =
		mmap(NULL, sizeof(*totals), PROT_READ | PROT_WRITE,
		     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	u64 done = 0, failures = 0;

	assert(totals != MAP_FAILED);
	/* Or every crash would give memory back, and fault it in again. */
	mallopt(M_TRIM_THRESHOLD, GiB);
	mallopt(M_MMAP_THRESHOLD, 32 * MiB);
	while (done < seeds && failures < MAX_FAILURES) {
		failures += !passes(plan.seed + done++, plan.verbose, totals);
		if (!(done % 100))
			fprintf(stderr, "%llu of %llu seeds\n", done, seeds);
	}
#define X(name, text) printf("%12llu %s\n", totals->name, text);
	SIMULATOR_COUNTERS(X)
#undef X
	printf("%llu of %llu seeds failed\n", failures, done);
	return !!failures;
}
