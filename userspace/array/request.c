// SPDX-License-Identifier: GPL-2.0
/*
 * A request has a leg to each shard that it concerns. A write that lacks room
 * waits for relief, and gives -ESHUTDOWN if the array stops meanwhile.
 */
#include <stdlib.h>

#include "array/relief.h"
#include "array/volume.h"

/* A store's figures are asked for after so many writes, and after a failure. */
#define REFRESH_WRITES 256

struct leg {
	struct task task;
	struct io io;
	struct part *part;
	struct leg *first; /* of the request's legs, which keeps its state */
	u64 covers; /* of a flush or FUA: the member's writes so far */
	int err;

	struct io *request;
	struct array_volume *volume;
	u64 shards;
	u32 pending;
	int result;
	/* It has waited for room, when its placement had made so many moves. */
	bool starved;
	u32 moves;
};

static struct leg *leg_take(struct array *array)
{
	return list_pop(&array->spare_legs, struct leg, task.link) ?:
		       xzalloc(sizeof(struct leg));
}

/* At the front, to be reused while it is in the CPU's cache. */
static void leg_give(struct array *array, struct leg *leg)
{
	list_add_tail(array->spare_legs.next, &leg->task.link);
}

void legs_free(struct array *array)
{
	struct leg *leg, *next;

	list_for_each_entry_safe(leg, next, &array->spare_legs, task.link)
		free(leg);
}

static void admit(struct task *task);

/* After a wait in which nothing moved, the write has had its last chance. */
static bool waits_for_room(struct leg *first)
{
	struct placement *placement = first->volume->placement;

	if ((first->starved && first->moves == placement->moves) ||
	    !mover_relieve(first->volume->array, placement))
		return false;
	first->starved = true;
	first->moves = placement->moves;
	first->task.run = admit;
	io_enter(first->request, STAGE_ROOM);
	list_add_tail(&placement->starved, &first->task.link);
	return true;
}

static void complete(struct task *task)
{
	struct leg *first = container_of(task, struct leg, task);
	const struct array_volume *volume = first->volume;
	struct placement *placement = volume->placement;
	struct array *array = volume->array;
	struct io *io = first->request;
	int err = first->result;

	placement->in_flight--;
	if (array->tracked == placement)
		mover_note(array, io, first->shards, volume->layers,
			   volume->count, err);
	if (err == -ENOSPC && waits_for_room(first))
		return;
	/* The next daemon may find it room. */
	if (err == -ENOSPC && array->joined && array->stopping)
		err = -ESHUTDOWN;
	if (array->joined && io->op == IO_WRITE &&
	    !(++placement->writes % REFRESH_WRITES) &&
	    relief_may_help(array, placement))
		mover_relieve(array, placement);
	leg_give(array, first);
	io->done(io, err);
}

static void account(const struct leg *leg)
{
	struct member *member = leg->part->member;
	const enum io_op op = leg->io.op;
	struct io *request = leg->first->request;
	struct array *array = leg->first->volume->array;

	member->busy--;
	if (leg->err || ((op == IO_WRITE || op == IO_ZERO) &&
			 !((member->writes + 1) % REFRESH_WRITES)))
		member_refresh(member);
	if (op == IO_WRITE || op == IO_ZERO) {
		/* A FUA covers itself, but not what completed meanwhile. */
		const u64 covers =
			leg->covers + (leg->covers == member->writes);

		member->writes++;
		if (array->joined)
			ledger_witness_soon(array);
		if (leg->io.fua && !leg->err)
			member->flushed = MAX(member->flushed, covers);
	} else if (op == IO_FLUSH && !leg->err) {
		member->flushed = MAX(member->flushed, leg->covers);
	} else if (op == IO_EXTENT && !leg->err) {
		/* To each shard, the objects of the others are holes. */
		request->run.hole &= leg->io.run.hole;
		request->run.length =
			MIN(request->run.length, leg->io.run.length);
	}
}

static void leg_return(struct task *task)
{
	struct leg *leg = container_of(task, struct leg, task);
	struct leg *first = leg->first;

	account(leg);
	first->result = first->result ?: leg->err;
	if (leg != first)
		leg_give(first->volume->array, leg);
	if (!--first->pending)
		complete(&first->task);
}

static void leg_done(struct io *io, int err)
{
	struct leg *leg = container_of(io, struct leg, io);
	struct berth *berth = leg->part->member->berth;

	leg->err = err;
	leg->task.run = leg_return;
	if (berth)
		berth->reply(berth, &leg->task);
	else
		leg_return(&leg->task);
}

static void leg_arrive(struct task *task)
{
	struct leg *leg = container_of(task, struct leg, task);

	volume_submit(leg->part->volume, &leg->io);
}

static void launch(struct leg *first, struct part *part, const struct io *io)
{
	struct member *member = part->member;
	struct leg *leg =
		first->pending++ ? leg_take(first->volume->array) : first;

	leg->io = *io;
	leg->io.done = leg_done;
	leg->part = part;
	leg->first = first;
	leg->covers = member->writes;
	leg->task.run = leg_arrive;
	member->busy++;
	if (member->berth)
		member->berth->send(member->berth, &leg->task);
	else
		leg_arrive(&leg->task);
}

/* Those on a store that has writes to make durable. */
static u64 shards_to_flush(const struct array_volume *volume)
{
	const u32 count = volume->placement->spread.nr_shards;
	u64 shards = 0;

	for (u32 shard = 0; shard < count; shard++) {
		const struct part *part = volume->parts[shard];

		if (part && (count == 1 ||
			     part->member->flushed != part->member->writes))
			shards |= 1ULL << shard;
	}
	return shards;
}

/* Those that own an object of the range. An extent ends at a missing one. */
static u64 shards_of(const struct array_volume *volume, struct io *io)
{
	const struct spread *spread = &volume->placement->spread;
	const u64 more = (io->offset + io->length - 1) >> volume->order;
	u64 shards = 0;

	for (u64 i = 0; i <= MIN(more, SLOTS - 1); i++) {
		const u32 shard = spread->slots[(io->object + i) % SLOTS];

		if (i && io->op == IO_EXTENT && !volume->parts[shard]) {
			io->run.length = (i << volume->order) - io->offset;
			break;
		}
		shards |= 1ULL << shard;
	}
	return shards;
}

static void launch_to(struct leg *first, u32 shard, const struct io *io)
{
	if (first->volume->parts[shard])
		launch(first, first->volume->parts[shard], io);
	else
		first->result = -EIO;
}

/* Data must go to, and come from, only the shard that owns its object. */
static void launch_pieces(struct leg *first)
{
	const struct array_volume *volume = first->volume;
	const struct io *io = first->request;
	struct io piece = *io;

	for (u64 done = 0; done < io->length; done += piece.length) {
		const u64 at = io->offset + done;

		piece.object = io->object + (at >> volume->order);
		piece.offset = at % (1ULL << volume->order);
		piece.length = MIN(io->length - done,
				   (1ULL << volume->order) - piece.offset);
		piece.buf = (u8 *)io->buf + done;
		piece.sums = io->sums ? io->sums + done / BLOCK_BYTES : NULL;
		launch_to(first,
			  volume->placement->spread.slots[piece.object % SLOTS],
			  &piece);
	}
}

static void launch_all(struct leg *first)
{
	const struct io *io = first->request;

	if ((io->op == IO_READ || io->op == IO_WRITE) &&
	    !powerof2(first->shards)) {
		launch_pieces(first);
	} else {
		for_each_store(shard, first->shards)
			launch_to(first, shard, io);
	}
	/* A FUA also covers the earlier writes, wherever they went. */
	if (io->fua && (io->op == IO_WRITE || io->op == IO_ZERO)) {
		const struct io flush = { .op = IO_FLUSH, .stage = io->stage };

		for_each_store(shard,
			       shards_to_flush(first->volume) & ~first->shards)
			launch_to(first, shard, &flush);
	}
}

static void admit(struct task *task)
{
	struct leg *first = container_of(task, struct leg, task);
	const struct array_volume *volume = first->volume;
	struct array *array = volume->array;
	struct io *io = first->request;

	if (array->tracked == volume->placement && !mover_admits(array, io)) {
		io_enter(io, STAGE_PAUSE);
		task->run = admit;
		list_add_tail(&array->parked, &task->link);
		return;
	}
	volume->placement->in_flight++;
	io->run.hole = true;
	io->run.length = io->length;
	first->result = 0;
	first->shards = io->op == IO_FLUSH ? shards_to_flush(volume) :
					     shards_of(volume, io);
	launch_all(first);
	if (!first->pending) {
		task->run = complete;
		sched_defer(array->sched, task);
	}
}

void array_submit(struct array_volume *volume, struct io *io)
{
	struct leg *first = leg_take(volume->array);

	first->request = io;
	first->volume = volume;
	first->starved = false;
	admit(&first->task);
}

static void wake(struct sched *sched, struct list *tasks)
{
	while (!list_empty(tasks))
		list_add_tail(&sched->tasks, list_shift(tasks));
}

void requests_unpark(struct array *array)
{
	wake(array->sched, &array->parked);
}

void requests_feed(struct array *array, struct placement *placement)
{
	wake(array->sched, &placement->starved);
}
