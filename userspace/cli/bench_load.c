// SPDX-License-Identifier: GPL-2.0
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/bench_load.h"
#include "cli/nbd_client.h"

#define POLL_MS 200

/* One of the requests in flight. */
struct slot {
	struct nbd_call call;
	struct run *run;
	struct slot *next_free;
	u64 started;
};

struct run {
	const struct load *load;
	struct load_result *result;
	struct nbd_client *nbd;
	u64 places; /* how many requests fit in the image */
	u64 issued;
	u64 in_flight;
	struct slot *free;
	/* All requests share these: what is read is never looked at. */
	void *written;
	void *read;
	int err;
};

static volatile sig_atomic_t interrupted;

static void interrupt(int number)
{
	interrupted = true;
}

static u64 random_below(u64 limit)
{
	return ((u64)random() << 31 | random()) % limit;
}

static u64 next_place(const struct run *run)
{
	const u64 depth = run->load->depth;
	const u64 spacing = MAX(run->places / depth, 1);

	switch (run->load->pattern) {
	case PATTERN_RAND:
		return random_below(run->places);
	case PATTERN_SEQ:
		return (run->issued % depth * spacing + run->issued / depth) %
		       run->places;
	default:
		return run->issued % run->places;
	}
}

static void free_slot(struct run *run, struct slot *slot)
{
	slot->run = run;
	slot->next_free = run->free;
	run->free = slot;
}

static void completed(struct nbd_call *call, int err)
{
	struct slot *slot = container_of(call, struct slot, call);
	struct run *run = slot->run;

	run->err = run->err ?: err;
	run->result->reads += call->type == NBD_CMD_READ;
	run->result->writes += call->type == NBD_CMD_WRITE;
	latencies_add(&run->result->latencies, clock_now() - slot->started);
	run->in_flight--;
	free_slot(run, slot);
}

static void issue(struct run *run)
{
	const bool read = random_below(100) < run->load->read_percent;
	struct slot *slot = run->free;

	slot->call = (struct nbd_call){
		.type = read ? NBD_CMD_READ : NBD_CMD_WRITE,
		.length = run->load->io_size,
		.offset = next_place(run) * run->load->io_size,
		.data = read ? run->read : run->written,
		.done = completed,
	};
	slot->started = clock_now();
	run->free = slot->next_free;
	run->issued++;
	run->in_flight++;
	nbd_client_queue(run->nbd, &slot->call);
}

static bool wants_more(const struct run *run)
{
	return !interrupted && !run->err &&
	       run->issued <= (run->load->total - 1) / run->load->io_size;
}

static int drive(struct run *run,
		 void (*progress)(const struct load *,
				  const struct load_result *),
		 struct error *error)
{
	const struct nbd_call flush = { .type = NBD_CMD_FLUSH };
	const u64 start = clock_now();
	u64 next_report = SEC;
	int err = 0;

	while (wants_more(run) || run->in_flight) {
		run->result->elapsed = clock_now() - start;
		if (progress && run->result->elapsed >= next_report) {
			progress(run->load, run->result);
			next_report = ROUND_UP(run->result->elapsed + 1, SEC);
		}
		if (run->free && wants_more(run))
			issue(run);
		else
			nbd_client_tend(run->nbd, -1, POLL_MS);
	}
	if (run->err)
		return nbd_client_explain(run->err, error);
	if (run->result->writes)
		err = nbd_client_ask(run->nbd, flush, error);
	run->result->elapsed = clock_now() - start;
	return err;
}

static int open_image(struct run *run, const char *spec, struct error *error)
{
	const int err = nbd_client_open(spec, &run->nbd, error);
	const u64 size = err ? 0 : nbd_client_size(run->nbd);

	run->places = size / run->load->io_size;
	if (run->places)
		return 0;
	if (!err)
		fail(error, -EINVAL,
		     "--io-size %s is larger than the image, which is %s",
		     size_text(run->load->io_size).text, size_text(size).text);
	return err ?: -EINVAL;
}

int load_run(const char *spec, const struct load *load,
	     void (*progress)(const struct load *load,
			      const struct load_result *result),
	     struct load_result *result, struct error *error)
{
	/* A second SIGINT ends the process, in case the daemon hangs. */
	const struct sigaction action = { .sa_handler = interrupt,
					  .sa_flags = SA_RESETHAND };
	struct run run = { .load = load, .result = result };
	struct slot *slots;
	int err;

	slots = xreallocarray(NULL, load->depth, sizeof(*slots));
	for (u64 i = 0; i < load->depth; i++)
		free_slot(&run, &slots[i]);
	run.read = xzalloc(load->io_size);
	/* The store would not write zeros. */
	run.written = xzalloc(load->io_size);
	arc4random_buf(run.written, load->io_size);
	srandom(arc4random());

	err = open_image(&run, spec, error);
	if (!err) {
		sigaction(SIGINT, &action, NULL);
		err = drive(&run, progress, error);
	}
	nbd_client_close(run.nbd);
	free(run.written);
	free(run.read);
	free(slots);
	return !err && interrupted ? fail(error, -EINTR, "interrupted") : err;
}
